"""Makes docs/report.png, the README's picture, from the demo: `uv run python docs/screenshot.py`. Needs Chromium."""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

HEIGHT = 740
STAGE = f"""
<body style="margin: 0; padding: 24px 24px 0; background: #eef0f4; display: flex; gap: 24px; height: {HEIGHT - 24}px">
<style>
iframe {{ flex: none; height: 100%; border: 0; border-radius: 10px 10px 0 0; box-shadow: 0 0 0 1px #d5d9e0 }}
</style>
<iframe src="{{daily}}" width="744" scrolling="no"></iframe>
<iframe src="{{weekly}}" width="375" scrolling="no"></iframe>
"""


def main():
    chromium = shutil.which("chromium") or sys.exit("Install Chromium first.")
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        subprocess.run([sys.executable, "-m", "daybreak", "demo", "--out", folder], check=True)
        stage = STAGE
        for report in ("daily", "weekly"):
            stage = stage.replace(f"{{{report}}}", next(folder.rglob(f"{report}-*.html")).as_uri())
        (folder / "stage.html").write_text(stage)
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-lcd-text"])
        page = browser.new_page(viewport={"width": 744 + 375 + 3 * 24, "height": HEIGHT}, device_scale_factor=1.5)
        page.goto((folder / "stage.html").as_uri())
        picture = Image.open(io.BytesIO(page.screenshot()))
    # A palette makes the file a third of the size, and these pages use few colours.
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        Path(__file__).with_name("report.png"), optimize=True
    )


if __name__ == "__main__":
    main()
