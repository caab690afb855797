"""The command's options as plain data, for launchers of your own."""

from ..options.conversion import FLAGS_BY_TOPIC
from .cli.grammar import build_parsers, parse_arguments

# By topic: each option's flag, its value (None for a switch) and its help.
CONVERT_OPTIONS = {
    topic: [(each.flag, each.value, each.help) for each in options]
    for topic, options in FLAGS_BY_TOPIC.items()
}

__all__ = ["CONVERT_OPTIONS", "build_parsers", "parse_arguments"]
