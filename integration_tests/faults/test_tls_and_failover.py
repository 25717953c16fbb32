"""Encrypted connections, and a replica that takes over from its primary."""

import shutil
import subprocess

import pytest

from integration_tests.contract.support import NO_THREAD, run_sql, texts
from langchain_memtools import MemoryStore, ReadOnly, Unavailable
from testkit import servers
from testkit.binaries import ServerMissing
from testkit.embeddings import WordEmbeddings
from testkit.process import HOST, free_port


def make_certificate(folder):
    if not shutil.which("openssl"):
        raise ServerMissing("openssl is not on the PATH.")
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "tls.key"]
    names = ["-subj", "/CN=test", "-addext", f"subjectAltName=IP:{HOST}"]
    command = ["openssl", "req", "-x509", *key, *names, "-out", "tls.crt"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    for name in ("tls.key", "tls.crt"):
        shutil.chown(folder / name, folder.stat().st_uid)
    return folder / "tls.crt"


class TlsPostgres(servers.Postgres):
    def __init__(self):
        super().__init__(ssl="on", ssl_cert_file="../tls.crt", ssl_key_file="../tls.key")

    def _prepare(self):
        super()._prepare()
        make_certificate(self.directory)

    def trusting(self, certificate):
        return f"{self.url}?sslmode=verify-full&sslrootcert={certificate}"


class TlsRedis(servers.Redis):
    def __init__(self):
        self.tls_port = free_port()
        super().__init__(tls_port=self.tls_port, tls_cert_file="tls.crt", tls_key_file="tls.key", tls_auth_clients="no")

    def _prepare(self):
        make_certificate(self.directory)

    def trusting(self, certificate):
        return f"rediss://{HOST}:{self.tls_port}?ssl_ca_certs={certificate}"


@pytest.mark.parametrize("kind", [TlsPostgres, TlsRedis])
def test_tls_checks_the_certificate_and_keeps_the_deadline(kind, start_server, tmp_path):
    server = start_server(kind)
    stranger = MemoryStore(server.trusting(make_certificate(tmp_path)))
    with stranger, pytest.raises(Unavailable, match="certificate verify failed"):
        stranger.users()
    with MemoryStore(server.trusting(server.directory / "tls.crt"), timeout=2, jobs=NO_THREAD) as store:
        ann = store.user("ann")
        ann.remember_many(["green tea"] * 20)
        server.pause()
        with pytest.raises(Unavailable):
            ann.recall("tea")
        server.resume()
        assert texts(ann.recall("tea", k=1)) == ["green tea"]


def test_a_store_goes_on_with_a_promoted_replica_that_missed_the_last_writes(own_postgres):
    def open_store(url):
        return MemoryStore(url, WordEmbeddings(), jobs=NO_THREAD)

    with open_store(own_postgres.url) as first:
        first.user("ann").remember("note kept", "kept")
        first.user("ann").remember("note forgotten", "forgotten")
    with servers.PostgresReplica(own_postgres) as replica:
        with open_store(replica.url) as standby:
            assert texts(standby.user("ann").recall("kept", k=1)) == ["note kept"]
            with pytest.raises(ReadOnly):
                standby.user("ann").remember("refused")
        replica.stop()
        both = own_postgres.url.removesuffix("/postgres") + f",{HOST}:{replica.port}/postgres"
        with open_store(f"{both}?target_session_attrs=read-write") as store:
            ann = store.user("ann")
            ann.remember("note lost")
            for _ in range(3):  # the second search loads the index
                assert len(ann.recall("note")) == 3
            own_postgres.kill()
            replica.start()
            replica.promote()
            with open_store(replica.url) as other:
                other.user("ann").forget("forgotten")
                other.user("ann").remember("note new")
            assert sorted(texts(ann.recall("note"))) == ["note kept", "note new"]
            ann.session("s").add_messages(["still here"])
        assert run_sql(replica.url, "SELECT count(*) FROM memtools_messages") == [(1,)]
