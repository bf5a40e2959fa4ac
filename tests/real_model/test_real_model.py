"""One pause and resume in which a real model chooses the call. Opt in with `-m real_model`, after serve.sh."""

import os

import pytest

from app.demo.shop import running_shop, shop_toolset
from tests.support.api import Api

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(3600)]

OLLAMA = os.environ.get("INQUEST_TEST_OLLAMA", "http://127.0.0.1:11434")
TRANSPORTS = {
    "direct": {"model": "openai/smollm2-tools", "api_base": f"{OLLAMA}/v1"},
    "litellm": {"model": "ollama/smollm2-tools", "api_base": OLLAMA},
}
LIMITS = {"context_window": 8192, "max_output_tokens": 200, "stall_timeout_seconds": 1200}


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_real_model_proposes_the_rollback_and_goes_on_once_it_is_approved(launch, transport):
    with running_shop() as shop:
        service = launch(models={"real": TRANSPORTS[transport] | LIMITS}, toolsets={"shop": shop_toolset(shop.url)})
        with Api(service.url, seconds=1800) as api:
            events = api.ask("Checkout is broken. Roll the shop back to version 2.3.1.", max_steps=4)
            print(f"\nBefore the pause: {events.all('start_tool_calling')} {events.text}")
            pause = events.last("approval_required")
            proposed = [(call["tool_name"], call["params"]) for call in pause["pending_approvals"]]
            assert proposed == [("shop_rollback", {"version": "2.3.1"})]
            assert shop.current.release.version == "2.4.0"

            answer = api.decide(pause).last("ai_answer_end")["analysis"]
            journal = [(row["tool_name"], row["status"], row["executions"]) for row in api.attempts(pause["turn_id"])]
            print(f"Journal: {journal}\nUsage: {api.turn(pause['turn_id'])['usage']}\nAnswer: {answer}")
        assert answer.strip()
        assert ("shop_rollback", "succeeded", 1) in journal
        assert (shop.current.release.version, shop.current.error_percent) == ("2.3.1", 0)
