"""conda_install.py PREFIX SPEC: installs from conda-forge on a machine with no conda client."""

import asyncio
import sys

import rattler


async def main(prefix: str, spec: str) -> None:
    records = await rattler.solve(
        ["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, target_prefix=prefix)


asyncio.run(main(*sys.argv[1:]))
