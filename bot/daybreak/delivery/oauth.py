"""Trades the configured OAuth 2 credentials for a short-lived access token."""

import json
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

from daybreak.config.channels import OAuthSettings
from daybreak.core.secrets import remember_secret
from daybreak.delivery.failure import TIMEOUT_SECONDS, Permanent, Temporary


def access_token(oauth: OAuthSettings) -> str:
    form = {
        "grant_type": "refresh_token" if oauth.refresh_token else "client_credentials",
        "client_id": oauth.client_id,
        "client_secret": oauth.client_secret.get_secret_value(),
        "refresh_token": oauth.refresh_token and oauth.refresh_token.get_secret_value(),
        "scope": oauth.scope,
    }
    body = urlencode({name: value for name, value in form.items() if value}).encode()
    try:
        with urlopen(oauth.token_url, body, TIMEOUT_SECONDS) as reply:
            token: str = json.load(reply)["access_token"]
    except HTTPError as error:
        reason = f"The OAuth provider answered HTTP {error.code}: {error.read(200).decode(errors='replace')}"
        if error.code == 429 or error.code >= 500:
            raise Temporary(reason) from None
        raise Permanent(f"{reason}. Check [email.oauth].") from None
    except (OSError, HTTPException) as error:
        raise Temporary(f"The OAuth provider could not be reached: {error}.") from None
    except (ValueError, KeyError):
        raise Permanent("The OAuth provider sent no access token. Check email.oauth.token_url.") from None
    remember_secret(token)
    return token
