"""Read files of public repositories, which stay out of this one."""

import subprocess


def files_of(about, clones):
    """The bytes of each of a set's `files`, at its `commit`. Clones its `repository` if need be."""
    clone = clones / about["repository"]
    if not clone.exists():
        address = f"https://github.com/{about['repository']}"
        subprocess.run(["git", "clone", "--bare", "--filter=blob:none", address, clone], check=True)
    commands = (["git", "-C", clone, "show", f"{about['commit']}:{f}"] for f in about["files"])
    return [subprocess.check_output(command) for command in commands]
