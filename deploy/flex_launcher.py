"""The Flex Template's entry point. Dataflow passes each parameter as --name=value."""

import sys

from tensorshard.pipeline.arguments import CONVERT_OPTIONS
from tensorshard.pipeline.cli import run


def command_line(parameters: list[str]) -> list[str]:
    takes_value = {flag: value for group in CONVERT_OPTIONS.values() for flag, value, _ in group}
    places, flags = {}, []
    for parameter in parameters:
        name, _, value = parameter.partition("=")
        flag = name.replace("_", "-")
        if name in ("--src", "--dst"):
            places[name] = value
        elif flag not in takes_value or name == "--dry_run":
            flags.append(parameter)
        elif takes_value[flag] and value:
            flags.append(f"{flag}={value}")
        elif value.lower() == "true":
            flags.append(flag)
    # A template's launcher must not wait. The job publishes by itself.
    return ["convert", places["--src"], places["--dst"], "--no-wait", *flags]


if __name__ == "__main__":
    sys.argv[1:] = command_line(sys.argv[1:])
    run()
