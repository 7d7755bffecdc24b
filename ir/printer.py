"""Instructions and functions as IR text."""

from gradalog.ir.code import BINARY, CASTS, Function, Instruction


def _words(*words: object) -> str:
    return " ".join(text for text in map(str, words) if text)


def _call(instruction: Instruction) -> str:
    assert instruction.callee is not None
    attributes = instruction.attributes or ((),) * len(instruction.operands)
    arguments = ", ".join(
        _words(operand.type, *words, operand.text)
        for operand, words in zip(instruction.operands, attributes, strict=True)
    )
    text = f"{instruction.element or instruction.type} {instruction.callee.text}({arguments})"
    labels = [f"label %{label}" for label in instruction.labels]
    targets = {
        "invoke": "to " + " unwind ".join(labels),
        "callbr": f"to {''.join(labels[:1])} [{', '.join(labels[1:])}]",
    }
    return _words(text, instruction.suffix, targets.get(instruction.opcode, ""))


def _operands(instruction: Instruction) -> str:
    operands = instruction.operands
    typed = [str(operand) for operand in operands]
    labels = [f"label %{label}" for label in instruction.labels]
    match instruction.opcode:
        case opcode if opcode in BINARY or opcode in ("icmp", "fcmp"):
            return f"{typed[0]}, {operands[1].text}"
        case opcode if opcode in CASTS:
            return f"{typed[0]} to {instruction.type}"
        case "phi":
            pairs = zip(operands, instruction.labels, strict=True)
            return f"{instruction.type} " + ", ".join(f"[ {v.text}, %{b} ]" for v, b in pairs)
        case "switch":
            cases = " ".join(f"{v}, {b}" for v, b in zip(typed[1:], labels[1:], strict=True))
            return f"{typed[0]}, {labels[0]} [ {cases} ]"
        case "indirectbr":
            return f"{typed[0]}, [{', '.join(labels)}]"
        case "getelementptr" | "alloca":
            return ", ".join([str(instruction.element), *typed])
        case "load" | "landingpad":
            return ", ".join([str(instruction.type), *typed])
        case "va_arg":
            return f"{typed[0]}, {instruction.type}"
        case "ret" if not operands:
            return "void"
    return ", ".join([*typed, *labels, *map(str, instruction.indices)])


def instruction_text(instruction: Instruction) -> str:
    if instruction.callee is not None:
        body = _call(instruction)
    else:
        body = _operands(instruction) + instruction.suffix
    text = " ".join((instruction.opcode, *instruction.flags, body)).rstrip()
    for kind, node in instruction.metadata:
        text += f", !{kind} {node}"
    return f"%{instruction.name} = {text}" if instruction.name else text


def function_text(function: Function) -> str:
    parameters = [
        _words(p.type, *p.attributes, f"%{p.name}" if p.name else "") for p in function.parameters
    ]
    if function.variadic:
        parameters.append("...")
    name = f"@{function.name}({', '.join(parameters)})"
    header = _words(*function.prefix, function.result, name, function.suffix)
    if not function.blocks:
        return f"declare {header}"
    lines = [f"define {header} {{"]
    for block in function.blocks:
        lines.append(f"{block.name}:")
        lines += [f"  {instruction_text(instruction)}" for instruction in block.instructions]
    return "\n".join([*lines, "}"])
