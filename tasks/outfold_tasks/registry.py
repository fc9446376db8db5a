"""Things by name, each imported when it is first asked for."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import TypeVar

T = TypeVar("T")


class Registry(Mapping[str, T]):
    def __init__(self, paths: dict[str, str]) -> None:
        self.paths = paths  # each is "module:name"

    def module_of(self, name: str) -> str:
        return self.paths[name].partition(":")[0]

    def name_of(self, kind: type) -> str:
        path = f"{kind.__module__}:{kind.__name__}"
        return next(name for name in self.paths if self.paths[name] == path)

    @property
    def modules(self) -> tuple[str, ...]:
        return tuple(map(self.module_of, self.paths))

    def __getitem__(self, name: str) -> T:
        found: T = resolve_name(self.paths[name])
        return found

    def __contains__(self, name: object) -> bool:
        return name in self.paths

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)
