from outfold_workers.app import make_app
from outfold_workers.broker import Broker


def test_the_app_ignores_the_variables_of_another(monkeypatch):
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        monkeypatch.setenv(f"CELERY_{name}", "redis://theirs.invalid/5")
    for name in ("CELERY_CONFIG_MODULE", "CELERY_LOADER", "DJANGO_SETTINGS_MODULE"):
        monkeypatch.setenv(name, "their.module")
    with make_app(Broker.parse("redis://ours.invalid/0")) as app:
        connections = app.connection_for_read(), app.connection_for_write(), app.pool.connection
        assert [connection.hostname for connection in connections] == ["ours.invalid"] * 3
        assert type(app.backend).__name__ == "DisabledBackend"
