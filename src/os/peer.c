#include "os/peer.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static void copy_end(const union address *from, __be32 host[4], __be16 *port)
{
    bool is_v4 = from->any.sa_family == AF_INET;
    memcpy(host, is_v4 ? (const void *)&from->v4.sin_addr : &from->v6.sin6_addr,
           is_v4 ? sizeof from->v4.sin_addr : sizeof from->v6.sin6_addr);
    *port = is_v4 ? from->v4.sin_port : from->v6.sin6_port;
}

bool peer_is_own_user(int connection)
{
    union address ours = { 0 }, theirs = { 0 };
    TRY(getsockname(connection, &ours.any, &(socklen_t){ sizeof ours }) == 0 &&
        getpeername(connection, &theirs.any, &(socklen_t){ sizeof theirs }) == 0);
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } request = { { sizeof request, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST },
                  { (uint8_t)ours.any.sa_family, IPPROTO_TCP, .idiag_states = 1 << TCP_ESTABLISHED,
                    .id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } };
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } reply;
    copy_end(&theirs, request.body.id.idiag_src, &request.body.id.idiag_sport);
    copy_end(&ours, request.body.id.idiag_dst, &request.body.id.idiag_dport);
    SCOPED(fd_close) int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    TRY(send(kernel, &request, sizeof request, 0) == sizeof request &&
        recv(kernel, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply);
    /* A socket that has been closed has no inode, and reports user 0. */
    return reply.head.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
           reply.body.idiag_state == TCP_ESTABLISHED && reply.body.idiag_inode &&
           reply.body.idiag_uid == geteuid();
}
