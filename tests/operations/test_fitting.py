"""Training the basis and fitting the calibration."""

import pytest

from graphstore import InputError, generate_palm_image


def test_train_changes_basis_and_no_score(populated_store):
    probe = generate_palm_image(0, 2)
    expected = populated_store.identify(probe)
    assert populated_store.train() == 24
    assert populated_store.info().basis == "trained"
    assert populated_store.identify(probe).candidates == expected.candidates


def test_train_requires_two_templates(store):
    with pytest.raises(InputError, match="two templates"):
        store.train()


def test_calibrate_makes_stated_rate_true(populated_store):
    with pytest.raises(InputError, match="subjects"):
        populated_store.calibrate()
    for palm in range(100, 130):
        populated_store.enrol(generate_palm_image(palm), f"extra{palm}")
    probe = generate_palm_image(0, 2)
    shipped = populated_store.identify(probe)
    assert populated_store.calibrate(save=False).pair_count == 54 * 53 // 2 - 6 * 6
    assert populated_store.identify(probe) == shipped
    [rate] = populated_store.calibrate().rates
    assert rate.after == pytest.approx(rate.stated, rel=0.05)
    fitted = populated_store.identify(probe)
    # So few pairs move the impostors' scores, and can only lower a match's.
    assert fitted.candidates[1].score != shipped.candidates[1].score
    assert fitted.match.score <= shipped.match.score + 1e-9
    populated_store.reset_calibration()
    assert populated_store.identify(probe) == shipped
