"""TLS and SASL, against a broker that asks for both."""

import ipaddress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from deploy.local.jvm import HOST, free_port
from shadowatt.config.kafka import PASSWORD_VARIABLE, USERNAME_VARIABLE
from support.cli import shadowatt
from support.kafka import running_broker
from support.live import StreamProcess, write_config
from support.workloads import task, tasks, topology, write_folder

PASSWORD = "correct-horse-battery"


def write_certificate(folder):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=broker")
    now, day, pem = datetime.now(UTC), timedelta(days=1), serialization.Encoding.PEM
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))]), False)
        .sign(key, hashes.SHA256())
        .public_bytes(pem)
    )
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "certificate.pem").write_bytes(certificate)
    (folder / "keystore.pem").write_bytes(private + certificate)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """The listener's address, and the settings that fit it."""
    folder, port = tmp_path_factory.mktemp("secured"), free_port()
    write_certificate(folder)
    login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_twin="{PASSWORD}";'
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "keystore.pem",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
    }
    with running_broker(folder, listeners={"SASL_SSL": port}, properties=properties):
        yield (
            f"{HOST}:{port}",
            {"security_protocol": "SASL_SSL", "ssl_cafile": str(folder / "certificate.pem")},
        )


@pytest.fixture(autouse=True)
def credentials(monkeypatch):
    monkeypatch.setenv(USERNAME_VARIABLE, "twin")
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)


def test_a_run_over_tls_and_sasl_keeps_the_password_out_of_its_folder_and_its_log(secured, tmp_path):
    address, security = secured
    flags = ["--config", write_config(tmp_path / "config.yaml", kafka={"security": security})]
    site = write_folder(tmp_path / "site", topology(), tasks(task(), task(at=400)))

    replayed = shadowatt("replay", site, "--bootstrap-servers", address, "--speed-factor", -1, *flags)
    with StreamProcess(address, tmp_path / "run", "--exit-at-end", *flags) as live:
        assert live.end() == 0, live.output

    assert "2 completed" in live.output
    assert PASSWORD not in replayed.out + replayed.err + live.output
    files = [path for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []


@pytest.mark.parametrize(
    ("password", "settings", "message"),
    [
        ("wrong-secret", {}, "refused the user name or password"),
        ("", {}, f"set {USERNAME_VARIABLE} and {PASSWORD_VARIABLE}"),
        (PASSWORD, {"ssl_cafile": None}, "kafka.security"),
        (PASSWORD, {"ssl_cafile": "absent.pem"}, "kafka.security.ssl_cafile: there is no file"),
        (PASSWORD, {"ssl_cafile": __file__}, "kafka.security"),
        (PASSWORD, {"sasl_plain_password": "wrong-secret"}, f"set {PASSWORD_VARIABLE}"),
    ],
    ids=["password", "no password", "untrusted", "no file", "no certificate", "password in the file"],
)
def test_what_does_not_fit_gives_one_message(password, settings, message, secured, tmp_path, monkeypatch):
    address, security = secured
    monkeypatch.setenv(PASSWORD_VARIABLE, password)
    config = write_config(tmp_path / "config.yaml", kafka={"security": security | settings})

    result = shadowatt(
        "stream", "--bootstrap-servers", address, "--out", tmp_path / "run", "--config", config
    )

    assert result.status == 2
    (line,) = result.err.splitlines()
    assert message in line
    assert "wrong-secret" not in line
