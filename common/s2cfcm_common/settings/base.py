"""The base of every group of settings."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler


class Settings(BaseModel):
    """Immutable, closed to unknown keys, and documented by the string under each field."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def meanings(cls) -> dict[str, str]:
        """Each key's documentation. Pydantic could read it too, but would do so whenever a command starts."""
        found = {}
        for kind in reversed(cls.__mro__[: cls.__mro__.index(Settings)]):
            (definition,) = ast.parse(inspect.getsource(kind)).body
            assert isinstance(definition, ast.ClassDef)
            for pair in pairwise(definition.body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))) if name in cls.model_fields:
                        found[cls.model_fields[name].alias or name] = inspect.cleandoc(text)
        return found

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema).get("properties", {})
        for key, meaning in cls.meanings().items():
            properties.get(key, {})["description"] = meaning
        return schema
