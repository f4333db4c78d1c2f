from django.conf import settings
from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path

from endpoints.metrics.views import metrics
from kafkamcp.site import login, navigation

admin.autodiscover()

pages: list[URLPattern | URLResolver] = [
    path("", navigation.start, name="start"),
    path("login/", login.LoginView.as_view(), name="login"),
    path("login/password/", login.PasswordView.as_view(), name="password"),
    path("logout/", login.LogoutView.as_view(), name="logout"),
    path("admin/", admin.site.urls),
    path("approvals/", include("endpoints.views.approvals")),
    path("audit/", include("audit.urls")),
    path("lag/", include("clusters.lag.urls")),
    path("tokens/", include("endpoints.views.tokens")),
    path("metrics", metrics, name="metrics"),
    path("exports/", include("endpoints.jobs.downloads")),
]

urlpatterns = [path(f"{settings.BASE_PATH}/".lstrip("/"), include(pages))]
