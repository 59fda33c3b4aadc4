"""`graphstore assess`."""

import json

from PIL import Image

from graphstore import assess, generate_palm_image


def test_assess_prints_each_image_and_fails_for_unusable_one(run_cli, tmp_path):
    good, dark = tmp_path / "good.png", tmp_path / "dark.png"
    Image.fromarray(generate_palm_image(0)).save(good)
    Image.fromarray(generate_palm_image(0) // 20).save(dark)

    result = run_cli("assess", good, "--format", "jsonl")
    assert result.exit_code == 0
    assert json.loads(result.stdout) == {"image": str(good)} | assess(good).to_dict()

    result = run_cli("assess", good, dark)
    assert result.exit_code == 1
    assert "too_dark" in result.stdout.splitlines()[-1]
