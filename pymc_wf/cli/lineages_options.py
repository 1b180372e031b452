"""The options of pymc-wf lineages. The parser reads these: import nothing heavy."""

from pymc_wf.cli.arguments import Command

COMMANDS: tuple[Command, ...] = ()
