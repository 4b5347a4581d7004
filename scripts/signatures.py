"""Writes src/onnx/signatures.inc from the installed onnx package, whose opset should be the importers' newest."""

from pathlib import Path
from typing import Any

import onnx
from onnx.defs import OpSchema

OLDEST_OPSET = 7
TABLE = Path(__file__).resolve().parent.parent / "src/onnx/signatures.inc"


def describe_input(formal: OpSchema.FormalParameter) -> str:
    elements = {name.rpartition("(")[2].rstrip(")").upper() for name in formal.types if "map(" not in name}
    mask = sum(1 << onnx.TensorProto.DataType.Value(element) for element in elements)
    options = OpSchema.FormalParameterOption
    return f"{mask:x}" + {options.Single: "", options.Optional: "?", options.Variadic: "*"}[formal.option]


def describe(schema: OpSchema) -> str:
    if schema.deprecated:
        return "deprecated"
    inputs = [describe_input(formal) for formal in schema.inputs]
    declared: dict[str, Any] = schema.attributes
    attributes = [f"{name}:{int(one.type)}{'!' * one.required}" for name, one in sorted(declared.items())]
    counts = [schema.min_input, schema.min_output, schema.max_output]
    return " ".join(map(str, [*counts, *inputs, *attributes]))


def main() -> None:
    schemas = [schema for schema in onnx.defs.get_all_schemas_with_history() if schema.domain == ""]
    table: dict[str, dict[int, str]] = {}
    for schema in sorted(schemas, key=lambda schema: (schema.name, schema.since_version)):
        versions = table.setdefault(schema.name, {})
        version, line = max(schema.since_version, OLDEST_OPSET), describe(schema)
        if line not in list(versions.values())[-1:]:
            versions[version] = line
    lines = [f"{name} {version} {line}\n" for name, versions in table.items() for version, line in versions.items()]
    heading = f"// Made by scripts/signatures.py from onnx {onnx.__version__}. signatures.cpp describes the lines.\n"
    TABLE.write_text(f'{heading}R"({"".join(lines)})"\n')


if __name__ == "__main__":
    main()
