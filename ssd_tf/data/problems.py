"""What was wrong with a data set, and what was done about it."""

from collections import defaultdict
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Problem:
    kind: str  # a heading shared by problems of one sort, which says what was done
    file: str
    detail: str = ""
    photo: str = ""  # the name of a photo that is still in use, and worth a look

    def __str__(self) -> str:
        return f"{self.kind}: {self.where()}"

    def where(self) -> str:
        if self.detail.startswith(self.file):
            return self.detail
        return f"{self.file}: {self.detail}" if self.detail else self.file


class Problems(list[Problem]):
    """A list that prints as a short summary."""

    def add(self, kind: str, file: object, detail: str = "", photo: str = "") -> None:
        self.append(Problem(kind, str(file), detail, photo))

    def summary(self, limit: int | None = 3) -> str:
        """Counts each kind and shows its first `limit` cases."""
        kinds = defaultdict(list)
        for problem in self:
            kinds[problem.kind].append(problem)
        lines = []
        for kind, cases in kinds.items():
            lines.append(f"{kind} ({len(cases):,})")
            lines += [f"  {case.where()}" for case in cases[:limit]]
            if limit is not None and len(cases) > limit:
                lines.append(f"  and {len(cases) - limit:,} more, which `ssd-tf check-data` lists")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.summary()
