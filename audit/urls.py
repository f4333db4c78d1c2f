from django.urls import path, re_path

from audit import exports, views

app_name = "audit"
urlpatterns = [
    path("", views.record_list, name="list"),
    path("chart/", views.chart, name="chart"),
    re_path(rf"^export\.(?P<extension>{'|'.join(exports.FORMATS)})$", views.export, name="export"),
    path("<int:pk>/", views.record_detail, name="record"),
    path("sessions/<slug:session_id>/", views.session, name="session"),
]
