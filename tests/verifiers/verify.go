// Checks tacet's signatures and Merkle tree with Go's own transparency-log packages, and none of
// tacet's code. verify.py checks the chain.
//
//	verify KEY CHECKPOINT RECORDS.jsonl
//	verify KEY BUNDLE.json
package main

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func openCheckpoint(key note.Verifier, signed []byte) tlog.Tree {
	lines := strings.Split(must(note.Open(signed, note.VerifierList(key))).Text, "\n")
	if len(lines) < 4 || lines[0] != key.Name() {
		log.Fatal("not a checkpoint of this ledger")
	}
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
}

type storage []tlog.Hash

func (s storage) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	for _, index := range indexes {
		hashes = append(hashes, s[index])
	}
	return hashes, nil
}

func checkLedger(tree tlog.Tree, path string) error {
	lines := bufio.NewReader(must(os.Open(path)))
	var stored storage
	for n := int64(0); n < tree.N; n++ {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("record %d is missing: %w", n+1, err)
		}
		stored = append(stored, must(tlog.StoredHashes(n, line[:len(line)-1], stored))...)
	}
	if must(tlog.TreeHash(tree.N, stored)) != tree.Hash {
		return errors.New("the records are not the ones that the checkpoint signs")
	}
	fmt.Println(tree.N, "records signed")
	return nil
}

func checkBundle(key note.Verifier, text []byte) error {
	var bundle struct {
		Checkpoint string
		Records    []struct {
			Line string
			Path []string
		}
	}
	if err := json.Unmarshal(text, &bundle); err != nil {
		return err
	}
	tree := openCheckpoint(key, []byte(bundle.Checkpoint))
	for _, record := range bundle.Records {
		var line struct{ Seq int64 }
		if err := json.Unmarshal([]byte(record.Line), &line); err != nil {
			return err
		}
		proof := make(tlog.RecordProof, len(record.Path))
		for i, step := range record.Path {
			copy(proof[i][:], must(hex.DecodeString(step)))
		}
		leaf := tlog.RecordHash([]byte(record.Line))
		if err := tlog.CheckRecord(proof, tree.N, tree.Hash, line.Seq-1, leaf); err != nil {
			return fmt.Errorf("record %d is bad: %w", line.Seq, err)
		}
	}
	fmt.Println(len(bundle.Records), "records proved")
	return nil
}

func run(args []string) error {
	if len(args) != 2 && len(args) != 3 {
		return errors.New("usage: verify KEY CHECKPOINT RECORDS.jsonl | verify KEY BUNDLE.json")
	}
	key, text := must(note.NewVerifier(args[0])), must(os.ReadFile(args[1]))
	if len(args) == 2 {
		return checkBundle(key, text)
	}
	return checkLedger(openCheckpoint(key, text), args[2])
}

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}
