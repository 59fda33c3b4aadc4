"""The limit on failed verifications."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from graphstore.service.refusals import Refusal
from graphstore.service.response_schemas import DecisionResponse
from graphstore.service.throttle import VerificationThrottle


def verify_concurrently(client, image, subject):
    with ThreadPoolExecutor(8) as executor:
        return list(executor.map(lambda _: client.post_image("/verify", image, subject=subject), range(8)))


def test_concurrent_failures_stop_at_limit_for_known_and_unknown_ids(server, probe):
    for subject in "002", "nobody":
        responses = verify_concurrently(server.decision, probe, subject)
        assert sorted(response.status_code for response in responses) == [200] * 5 + [429] * 3
        # Another key, another spelling and another hand share the count.
        refused = server.create_key_client("decide").post_image(
            "/verify", probe, subject=f" {subject}", hand="left"
        )
        assert refused.json()["code"] == "verification_throttled"
        assert 0 < int(refused.headers["retry-after"]) == refused.json()["retry_after"] <= 300
    assert server.admin.post_image("/verify", probe, subject="002").status_code == 200


def test_matches_and_rejected_images_do_not_count(server, probe):
    for image, expected_decision in (b"notes", "rejected"), (probe, "match"):
        responses = verify_concurrently(server.decision, image, "001")
        assert [response.json().get("decision") for response in responses] == [expected_decision] * 8


def run_failure(throttle, subject):
    """Return the Retry-After of a failing attempt, or None if it ran."""

    async def verify():
        return DecisionResponse.model_construct(decision="no_match")

    try:
        asyncio.run(throttle.run_attempt(subject, None, verify))
    except Refusal as refusal:
        return refusal.values["retry_after"]
    return None


def test_each_failure_expires_after_window():
    times = []
    throttle = VerificationThrottle(2, 60, clock=lambda: times[-1])
    delays = []
    for time in 0, 10, 20, 60, 61, 70:
        times.append(time)
        delays.append(run_failure(throttle, "a"))
    assert delays == [None, None, 40, None, 9, None]


def test_subject_limit_drops_oldest_id():
    throttle = VerificationThrottle(1, 60, max_subject_count=2, clock=lambda: 0)
    assert [run_failure(throttle, subject) for subject in "abccba"] == [None, None, None, 60, 60, None]
