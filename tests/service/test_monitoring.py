"""The health check and the metrics."""

import asyncio

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from graphstore import Store, StoreSettings
from graphstore.service import ServiceSettings
from graphstore.service.app import create_app
from graphstore.service.auth import Authenticator
from graphstore.service.erasure_worker import ErasureWorker

from support.tcp_proxy import TcpProxy

PRIVATE_ID = "private-id"


class InProcessTransport(httpx.BaseTransport):
    """Calls an ASGI application, whose store and erasure worker the test controls."""

    def __init__(self, app):
        self._transport = httpx.ASGITransport(app, raise_app_exceptions=False)

    def handle_request(self, request):
        async def send_request():
            response = await self._transport.handle_async_request(request)
            return httpx.Response(response.status_code, content=await response.aread())

        return asyncio.run(send_request())


def create_client(store, erasure_worker):
    app = create_app(store, ServiceSettings(), Authenticator(store.directory), erasure_worker)
    return httpx.Client(base_url="http://127.0.0.1", transport=InProcessTransport(app))


def get_failed_checks(client):
    response = client.get("/health")
    assert (response.status_code, response.json()["code"]) == (503, "unhealthy")
    assert "/" not in response.json()["detail"]
    return response.json()["failed_checks"]


@pytest.fixture
def erasure_worker(store):
    worker = ErasureWorker(store, delay_seconds=3600)
    worker.start()
    yield worker
    worker.stop()


def test_health_fails_without_erasure_worker(store, erasure_worker):
    client = create_client(store, erasure_worker)
    assert client.get("/health").json() == {"status": "ok"}
    erasure_worker.stop()
    assert get_failed_checks(client) == ["erasure"]


def test_health_fails_while_database_is_unreachable(server_uri, erasure_worker, tmp_path):
    with TcpProxy(server_uri) as proxy, Store.open(tmp_path / "b", create=True, uri=proxy.get_uri()) as store:
        client = create_client(store, erasure_worker)
        proxy.drop_connections()
        assert get_failed_checks(client) == ["database"]
        proxy.resume()
        assert client.get("/health").status_code == 200


def test_health_fails_on_nearly_full_disk_and_tells_admin_why(store, erasure_worker):
    with Store.open(store.directory, settings=StoreSettings(min_free_bytes=10**18)) as full_store:
        client = create_client(full_store, erasure_worker)
        assert get_failed_checks(client) == ["disk"]
        headers = {"Authorization": f"Bearer {store.keys.create('operator', ['admin']).secret}"}
        assert str(store.directory) in client.get("/health", headers=headers).json()["detail"]


def test_health_fails_while_index_cannot_be_loaded(store, erasure_worker):
    client, lock_path = create_client(store, erasure_worker), store.directory / "cache.lock"
    lock_path.unlink(missing_ok=True)
    lock_path.mkdir()
    assert get_failed_checks(client) == ["index"]
    lock_path.rmdir()
    assert client.get("/health").status_code == 200


def test_unexpected_exception_has_code_and_no_cause(store):
    response = create_client(store, erasure_worker=None).get("/health")
    assert (response.status_code, response.json()["code"]) == (500, "internal_error")
    assert "None" not in response.text


def test_metrics_count_requests_without_ids(populated_store, erasure_worker, probe):
    client = create_client(populated_store, erasure_worker)
    client.headers["Authorization"] = f"Bearer {populated_store.keys.create(PRIVATE_ID, ['admin']).secret}"
    client.post("/identify", files={"image": probe.read_bytes()})
    client.get(f"/templates/{PRIVATE_ID}")
    client.request("PRIVATE", f"/{PRIVATE_ID}")
    text = client.get("/metrics").text
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert values["graphstore_requests_total", "GET", "/templates/{id}", "404"] == 1
    assert values["graphstore_requests_total", "other", "other", "404"] == 1
    assert values["graphstore_request_duration_seconds_count", "POST", "/identify"] == 1
    assert values["graphstore_decisions_total", "identify", "match"] == 1
    assert values["graphstore_refusals_total", "not_found"] == 1
    assert values["graphstore_queued_requests", "control"] == 1
    assert "private" not in text.lower()
