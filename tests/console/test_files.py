"""Attaching files and saving a result's, in Chromium."""

import io

from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import PHONE, fits_its_width, press

GIVE = """(element, [how, name, text]) => {
  const data = new DataTransfer();
  data.items.add(new File([text], name));
  const options = {bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data};
  element.dispatchEvent(how === "paste" ? new ClipboardEvent(how, options) : new DragEvent(how, options));
}"""
PAGE = "<script>document.title = 'ran'</script>"


def test_files_are_dropped_pasted_and_chosen_and_a_results_are_drawn_and_saved(new_page, service, provider, target):
    Image.new("RGB", (900, 300), "red").save(chart := io.BytesIO(), "PNG")
    script = provider.script(target.probe(chart.getvalue()).call("read"), "It is red.")
    long_name = f"<img src=x>{'long' * 30}.html"
    page = new_page(**PHONE)
    page.goto(service.url)
    question, attached = page.get_by_role("textbox"), page.get_by_label("Attachments").get_by_role("listitem")
    question.fill(script.ask)
    page.locator("h1").first.evaluate(GIVE, ["drop", long_name, PAGE])
    question.evaluate(GIVE, ["paste", "pasted.log", "FATAL"])
    with page.expect_file_chooser() as choosing:
        page.get_by_role("button", name="Attach").click()
    choosing.value.set_files({"name": "wrong.txt", "mimeType": "text/plain", "buffer": b"no"})
    expect(attached).to_have_count(3)
    expect(page.get_by_text("Uploading")).to_have_count(0)
    page.reload()
    page.get_by_label("Remove wrong.txt").click()
    expect(attached).to_have_count(2)

    press(page, "Ask")
    expect(page.locator(".answer")).to_have_text("It is red.")
    expect(attached).to_have_count(0)
    told = script.requests[0]["messages"][-1]["content"]
    assert long_name in told and "pasted.log" in told and "wrong.txt" not in told
    drawn = page.get_by_role("img", name="output.png")
    assert drawn.evaluate("canvas => [...canvas.getContext('2d').getImageData(5, 5, 1, 1).data]") == [255, 0, 0, 255]
    for name, content in (("output.png", chart.getvalue()), (long_name, PAGE.encode())):
        with page.expect_download() as saving:
            page.get_by_label(f"Download {name}").click()
        assert saving.value.path().read_bytes() == content
    assert fits_its_width(page) and page.title() != "ran"


def test_an_upload_that_is_under_way_or_refused_is_not_left_out_silently(page, service):
    held = []
    page.route("**/v1/artifacts?*", lambda route: held.append(route))
    page.goto(service.url)
    page.get_by_role("textbox").fill("Why?")
    with page.expect_request("**/v1/artifacts?*"):
        page.get_by_role("textbox").evaluate(GIVE, ["paste", "big.log", "text"])
    page.keyboard.press("Enter")
    expect(page.locator(".composer .problem")).to_contain_text("Wait for the upload")
    held[0].fulfill(status=413, json={"code": "storage_full", "detail": "No room."})
    expect(page.locator(".composer .problem")).to_contain_text("big.log was not attached. No room.")
    expect(page.get_by_label("Remove big.log")).to_have_count(0)
