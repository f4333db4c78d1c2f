"""The pages that each person is offered."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

# Label, URL name and the permission that it needs.
SECTIONS = [
    ("Overview", "admin:index", "endpoints.view_endpoint"),
    ("Clusters", "admin:clusters_cluster_changelist", "clusters.view_cluster"),
    ("Endpoints", "admin:endpoints_endpoint_changelist", "endpoints.view_endpoint"),
    ("Tokens", "admin:endpoints_accesstoken_changelist", "endpoints.view_accesstoken"),
    ("Jobs", "admin:scans_job_changelist", "scans.view_job"),
    ("Lag", "lag:index", "clusters.view_cluster"),
    ("Approvals", "approvals:list", "endpoints.decide_approval"),
    ("Audit", "audit:list", "audit.view_auditrecord"),
    ("People", "admin:auth_user_changelist", "auth.view_user"),
    ("My tokens", "tokens:list", ""),
]


@dataclass
class NavigationLink:
    label: str
    url: str
    current: bool = False


def links(request: HttpRequest) -> list[NavigationLink]:
    offered = [
        NavigationLink(label, reverse(name))
        for label, name, permission in SECTIONS
        if not permission or request.user.has_perm(permission)
    ]
    # The link that shares most of the page's path: Jobs for an export, People for a group.
    here = PurePosixPath(request.path)
    for place in [here, *here.parents][: -len(PurePosixPath(reverse("start")).parts)]:
        if near := [link for link in offered if PurePosixPath(link.url).is_relative_to(place)]:
            near[0].current = True
            break
    return offered


@login_required
def start(request: HttpRequest) -> HttpResponse:
    return redirect(links(request)[0].url)
