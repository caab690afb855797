"""What conversion did to a sample, for the summary to count."""

FrozenNotes = tuple[tuple[str, int], ...]


class Notes(dict[str, int]):
    """Each note, and how many times it applies to one record."""

    def add(self, text: str, times: int = 1) -> None:
        self[text] = times

    def frozen(self) -> FrozenNotes:
        return tuple(sorted(self.items())) if self else ()
