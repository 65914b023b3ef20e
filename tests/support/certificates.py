"""The certificate authority that every Hub under test trusts."""

import ssl

import trustme

AUTHORITY = trustme.CA()


def server_tls(certificate=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (certificate or AUTHORITY.issue_cert("127.0.0.1", "localhost")).configure_cert(context)
    return context
