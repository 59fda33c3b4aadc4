"""FastAPI's built-in OpenTelemetry instrumentation exports nothing."""

import sys

from support.cli_process import CLI_PROGRAM
from support.http_server import start_server

# Installs global providers that print to stdout, as an OpenTelemetry agent would, and emits a control span.
TELEMETRY_PRELUDE = """
from opentelemetry import logs, metrics, trace
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import ConsoleLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

trace.set_tracer_provider(TracerProvider())
trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
metrics.set_meter_provider(MeterProvider([PeriodicExportingMetricReader(ConsoleMetricExporter())]))
logs.set_logger_provider(LoggerProvider())
logs.get_logger_provider().add_log_record_processor(SimpleLogRecordProcessor(ConsoleLogRecordExporter()))
trace.get_tracer("test").start_span("control-span").end()
"""


def test_configured_telemetry_receives_no_request_data(store):
    cli_command = sys.executable, "-c", TELEMETRY_PRELUDE + CLI_PROGRAM
    with start_server(store.directory, cli_command=cli_command) as server:
        assert server.admin.get("/templates?subject=private-id").status_code == 200
        assert server.admin.delete("/templates?subject=private-id").status_code == 404
        assert server.admin.get("/templates?subject=private-id&limit=0").status_code == 400
        assert server.stop() == 0
        exported_text = server.log_path.read_text()
    assert "control-span" in exported_text
    assert "private-id" not in exported_text
    assert "/templates" not in exported_text
