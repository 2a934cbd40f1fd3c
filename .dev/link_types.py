"""A build hook for editable installs, which lets type checkers find the source.

They look for a folder that is named like the package, and the repository's root is not. Where links
cannot be made, as on Windows without developer mode, the package still runs.
"""

from contextlib import suppress
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LinkTypes(BuildHookInterface):
    """Fills the stub package `epochal-stubs` with links to the source."""

    def initialize(self, version, build_data):
        """Make the links, if the install is editable."""
        if version == "editable":
            (folder := Path(self.root, ".dev", "epochal-stubs")).mkdir(exist_ok=True)
            for name in self.build_config.target_config["only-include"]:
                with suppress(OSError):
                    (folder / name).symlink_to(Path("..", "..", name), "." not in name)
