"""Tries the JSON Schemas of a request before its turn starts, so that an unusable one gets a 422."""

from app.domain.errors import InvalidRequest
from app.domain.json_schemas import CHECK_SECONDS, first_unusable, quickly_checked_chars
from app.domain.records import TurnOptions
from app.helper_processes import TooCostly, run_apart
from app.llm.structured import schema_of


async def require_usable_schemas(tenant: str, options: TurnOptions) -> None:
    schemas = {
        f"client_tools.{number}.function.parameters": schema
        for number, tool in enumerate(options.client_tools)
        if (schema := tool["function"].get("parameters"))
    }
    if options.response_format:
        schemas["response_format"] = schema_of(options.response_format)
    if not schemas:
        return
    try:
        is_quick = quickly_checked_chars(schemas)
        fault = first_unusable(schemas) if is_quick else await run_apart(tenant, CHECK_SECONDS, first_unusable, schemas)
    except TooCostly as error:
        fields = " or ".join(dict.fromkeys(place.partition(".")[0] for place in schemas))
        fault = f"{fields}: not a usable JSON Schema: {error} to check an empty object"
    if fault:
        raise InvalidRequest(fault)
