"""A compiled file's IR, and how an object file carries it to the link."""

import hashlib
import json
import zlib
from dataclasses import asdict, dataclass, field

from gradalog.base.errors import InputError
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.tuning import Tuning
from gradalog.ir.annotations import names_symbol

_SECTION = ".gradalog"
_FORMAT = 1


@dataclass(frozen=True)
class Unit:
    name: str
    """For messages."""
    ir: bytes
    """As LLVM prints it, with no passes run and no request resolved."""
    level: int = 2
    wants_debug_info: bool = False
    rules: tuple[str, ...] = ()
    is_resolved: bool = False
    """The object code beside it has its derivatives already."""
    tuning: Tuning = field(default_factory=Tuning)

    @property
    def uses_convention(self) -> bool:
        """It makes a request, or has a marker, a hint or a registration."""
        return names_symbol(self.ir, b"enzyme_")


def _fingerprint(elf: Elf) -> str:
    symbols = elf.symbols()
    names = repr((sorted(symbols.defined), sorted(symbols.needed)))
    return hashlib.sha256(names.encode()).hexdigest()


def with_unit(code: bytes, unit: Unit) -> bytes:
    """Object code that is not 64-bit ELF stays as it is."""
    try:
        elf = Elf(code)
    except ValueError:
        return code
    header = {
        "format": _FORMAT,
        "symbols": _fingerprint(elf),
        "level": unit.level,
        "debug": unit.wants_debug_info,
        "rules": unit.rules,
        "resolved": unit.is_resolved,
        "tuning": asdict(unit.tuning),
    }
    record = json.dumps(header).encode() + b"\n" + unit.ir
    return elf.with_section(_SECTION, zlib.compress(record, 1))


def carries_unit(elf: Elf) -> bool:
    return elf.section(_SECTION) is not None


def carried_unit(name: str, elf: Elf) -> Unit | None:
    """None too if `ld -r` or `objcopy` has made the object into more or less than its IR."""
    if (section := elf.section(_SECTION)) is None:
        return None
    try:
        first, _, ir = zlib.decompress(section).partition(b"\n")
        header = json.loads(first)
        if header["format"] != _FORMAT:
            raise InputError(f"{name} comes from another release of gradalog; compile it again")
        if header["symbols"] != _fingerprint(elf):
            return None
        rules, tuning = tuple(header["rules"]), Tuning.from_json(header.get("tuning", {}))
        return Unit(name, ir, header["level"], header["debug"], rules, header["resolved"], tuning)
    except (zlib.error, ValueError, KeyError, TypeError):
        raise InputError(f"the IR in {name} is damaged; compile it again") from None
