import random
from fnmatch import fnmatchcase

import pytest

from clusters.errors import OutOfScope, PolicyError
from clusters.scoped.rules import ScopeError, ScopeRules, clean_scope
from clusters.scoped.scope import Scope

PAYMENTS = {"read": ["shared.rates"], "write": ["payments.*"], "deny": ["payments.cards"]}


def scope_of(**sections):
    return Scope(ScopeRules(sections), "prod")


def access(scope, kind, name):
    return "r" * scope.allows(kind, name) + "w" * scope.allows(kind, name, write=True)


@pytest.mark.parametrize(
    ("kind", "name", "expected"),
    [
        ("topic", "shared.rates", "r"),
        ("topic", "sharedxrates", ""),
        ("topic", "payments.in", "rw"),
        ("topic", "payments-in", ""),
        ("topic", "Payments.in", ""),
        ("topic", "payments.cards", ""),
        ("subject", "payments.in-value", "r"),
        ("subject", "shared.rates-key", "r"),
        ("subject", "payments.cards-value", ""),
        ("subject", "payments.in", ""),
        ("group", "anyone", "r"),
        ("connector", "anyone", "r"),
    ],
)
def test_a_scope_of_topics_alone(kind, name, expected):
    assert access(scope_of(topics=PAYMENTS), kind, name) == expected


def test_a_kind_that_is_given_no_longer_follows_topics():
    scope = scope_of(topics=PAYMENTS, subjects={"deny": ["x"]}, groups={"write": "pay-*"})
    assert [scope.follows_topics(kind) for kind in ("topic", "group", "connector")] == [
        False,
        False,
        True,
    ]
    assert access(scope, "subject", "payments.in-value") == access(scope, "group", "other") == ""
    assert access(scope_of(groups={"read": "*"}), "topic", "orders") == ""


@pytest.mark.parametrize(
    "name", ["__consumer_offsets", "__any", "_schemas", "connect-configs", "app-store-changelog"]
)
def test_only_its_name_allows_a_state_topic_but_a_wildcard_denies_it(name):
    assert access(scope_of(topics={"write": ["*", f"{name}*"]}), "topic", name) == ""
    assert access(scope_of(topics={"write": "*", "read": name}), "topic", name) == "r"
    assert access(scope_of(topics={"write": name, "deny": "*"}), "topic", name) == ""


def test_a_hidden_name_is_refused_in_the_words_for_a_missing_one():
    scope = scope_of(topics=PAYMENTS)
    with pytest.raises(OutOfScope) as hidden:
        scope.check("topic", "orders", write=True)
    assert str(hidden.value) == str(scope.not_found("topic", "orders"))
    with pytest.raises(PolicyError, match="does not allow writing"):
        scope.check("topic", "shared.rates", write=True)


def test_compiled_patterns_agree_with_matching_one_at_a_time():
    chance = random.Random(0)

    def words(parts, count):
        return ["a" + "".join(chance.choices(parts, k=chance.randint(0, 3))) for _ in range(count)]

    for _ in range(200):
        read, write, deny = (words(["a", "b", ".", "*", "?", "[!a]"], 2) for _ in range(3))
        scope = scope_of(topics={"read": read, "write": write, "deny": deny})
        for name in words("ab.", 10):
            r, w, d = (any(fnmatchcase(name, p) for p in one) for one in (read, write, deny))
            assert access(scope, "topic", name) == ("" if d else "rw" if w else "r" * r)


def test_the_digest_changes_with_the_rules_but_not_their_order():
    first, reordered, other = (
        scope_of(topics=lists).digest
        for lists in ({"read": ["a", "b"]}, {"read": ["b", " a"]}, {"read": "a", "write": "b"})
    )
    assert first == reordered != other != Scope().digest


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (" ", "is empty"),
        (7, "is not text"),
        ("a, b", "looks like a list"),
        ('"a"', "looks like a list"),
        ("[cards]", "looks like a list"),
        (r"payments\..*", "regular expression"),
        ("a|b", "regular expression"),
        ("a[0-9", "bracket"),
        ("a[9-0]", "bracket"),
        ("a b", "has ' '"),
        ("a\u200bb", r"U\+200B"),
        ("a" * 256, "longer than"),
    ],
)
def test_a_pattern_that_cannot_match_is_refused(pattern, cause):
    with pytest.raises(ScopeError, match=f"topics.deny: .*{cause}"):
        clean_scope({"topics": {"read": ["*"], "deny": [pattern]}})
