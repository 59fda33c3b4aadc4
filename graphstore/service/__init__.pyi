from .server import run_server as run_server
from .settings import ServiceSettings as ServiceSettings
