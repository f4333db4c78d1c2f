"""The cluster page, opened afresh for each save."""

import html

from django.test import Client
from django.urls import reverse

from tests.support.admin_forms import OpenForm, admin_url


class ClusterPage:
    def __init__(self, user):
        self.client = Client()
        self.client.force_login(user)

    def url(self, cluster=None):
        return admin_url(cluster) if cluster else reverse("admin:clusters_cluster_add")

    def save(self, cluster=None, add=None, **changes):
        """`add` holds a new row for each inline. Returns the page's errors."""
        form = OpenForm(self.client, self.url(cluster))
        errors = form.save(add, **changes)
        self.response = form.response
        return errors

    @property
    def text(self):
        return html.unescape(self.response.text)
