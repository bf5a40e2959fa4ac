from playwright.sync_api import expect

from tests.support.runner import RunnerProcess, runner_key

KEY = "a-key-for-the-console"


def test_the_page_follows_a_runner_as_it_comes_and_goes(page, launch, target, tmp_path):
    service = launch(auth={"keys": [{"name": "ann", "key": KEY}, runner_key("edge")]})
    page.goto(f"{service.url}/#/tools")
    page.get_by_label("API key or token").fill(KEY)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="runners").click()
    expect(page.get_by_text("It has never connected.")).to_be_visible()

    with RunnerProcess(
        tmp_path, service.url, "edge", {"toolsets": {"far": {"tools": [target.tool("far", "read")]}}}
    ) as edge:
        expect(page.get_by_text("Connected", exact=True)).to_be_visible()
        expect(page.get_by_role("listitem").filter(has_text="edge.far")).to_contain_text("1 tool")
        edge.stop()
        expect(page.get_by_text("Offline.")).to_be_visible()
