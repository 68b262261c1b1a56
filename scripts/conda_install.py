"""conda_install.py PREFIX SPEC: installs from conda-forge on a machine with no conda client."""

import asyncio
import sys

import rattler


async def main(prefix: str, spec: str) -> None:
    wanted = rattler.MatchSpec(spec, strict=False)  # A bare string may not be NAME=VERSION=BUILD.
    records = await rattler.solve(
        ["conda-forge"], [wanted], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, target_prefix=prefix, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
