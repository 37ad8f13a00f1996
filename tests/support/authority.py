"""A real RFC 3161 authority on loopback: `openssl ts` behind HTTP."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.programs import program
from tests.support.receiver import receiver

CONFIG = """
[tsa]
default_tsa = own
[own]
serial = serial
signer_cert = tsa.pem
certs = root.pem
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha256
"""
NEW_KEY = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"


def openssl(words, folder=".", **options):
    command = [program("openssl"), *words.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, check=True, **options).stdout


@contextmanager
def authority(folder):
    """Yields its address. Its root certificate is FOLDER/root.pem.

    OpenSSL lists its own certificate first and the shorter root after it, which is not DER's order.
    """
    Path(folder).mkdir()
    Path(folder, "tsa.cnf").write_text(CONFIG)
    openssl(f"{NEW_KEY} -subj /CN=root -keyout root.key -out root.pem", folder)
    openssl(
        f"{NEW_KEY} -subj /CN=tsa -keyout tsa.key -out tsa.pem -CA root.pem -CAkey root.key "
        "-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=CA:FALSE",
        folder,
    )

    def stamp(request):
        Path(folder, "query").write_bytes(request.body)
        return 200, openssl("ts -reply -config tsa.cnf -queryfile query", folder)

    with receiver(stamp) as server:
        yield server.address
