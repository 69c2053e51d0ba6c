"""What a column's name says of its contents."""

import re

_PERSONAL = {
    *("email", "mail", "phone", "mobilenumber", "address", "ip", "ipaddress", "username", "login", "password"),
    *("firstname", "lastname", "fullname", "surname", "ssn", "passport", "iban", "token", "birthday", "dob"),
}
_PEOPLE = {"user", "customer", "client", "member", "buyer", "contact", "person", "employee", "first", "last", "full"}


def words_of(column: str) -> list[str]:
    """`userID`, `User ID` and `user_id` all give `user` and `id`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", column).lower())


def is_personal(column: str) -> bool:
    """Whether its values would name or reach a person, and so must not be shown as segments unasked."""
    words = words_of(column)
    is_name = words[-1:] == ["name"] and bool(set(words) & _PEOPLE)
    return is_name or bool(_PERSONAL & {*words, "".join(words)})
