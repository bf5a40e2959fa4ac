"""The `filter` of an `http` tool, which is checked when the config is loaded."""

from typing import Annotated

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from pydantic import AfterValidator, Field


def _expression(source: str) -> str:
    try:
        pending = [jmespath.compile(source).parsed]
    except JMESPathError as error:
        raise ValueError(f"not a JMESPath expression: {str(error).splitlines()[0].rstrip(':')}") from None
    except RecursionError:
        raise ValueError("not a JMESPath expression: it is nested too deeply") from None
    # The library reports an unknown function only when it reaches it.
    for node in pending:
        if node["type"] == "function_expression" and node["value"] not in Functions.FUNCTION_TABLE:
            raise ValueError(f"JMESPath has no function {node['value']}")
        pending += (child for child in node["children"] if isinstance(child, dict))
    return source


FilterText = Annotated[str, Field(max_length=4_000), AfterValidator(_expression)]
