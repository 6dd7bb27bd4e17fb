<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="gauntlet">
{% if report.not_run %}
  <testsuite name="the run" tests="1" failures="0" errors="1">
    <testcase classname="the run" name="every episode is run"><error message="{{ report.findings[0] }}"/></testcase>
  </testsuite>
{% endif %}
{% for variant in report.scenarios %}
{% set unanswered = variant.properties|selectattr("unanswered")|list|length %}
{% set own_caveats = caveats|selectattr("0", "eq", loop.index0)|map("last")|list %}
{% set stopped = variant.crashed + variant.timeout %}
{% set failures = (variant.properties|rejectattr("met")|list|length) - unanswered + (1 if stopped and not variant.error else 0) %}
  <testsuite name="{{ variant.title }}" tests="{{ variant.properties|length + 1 + own_caveats|length }}" failures="{{ failures }}" errors="{{ unanswered + (1 if variant.error else 0) + (own_caveats|length if report.strict else 0) }}">
    <testcase classname="{{ variant.title }}" name="every episode runs to its end">
    {% if variant.error or stopped %}
      {% set tag = "error" if variant.error else "failure" %}
      <{{ tag }} message="{{ worded[loop.index0].tally }}">
      {% for failure in report.failures if failure.scenario == variant.scenario and failure.variant == variant.variant and failure.status != "failed" %}
{{ failure.episode_id }} seed {{ failure.seed }}: {{ failure.reason }}
      {% endfor %}
      </{{ tag }}>
    {% endif %}
    </testcase>
    {% for property in variant.properties %}
    <testcase classname="{{ variant.title }}" name="{{ property.property }}">
      {% if not property.met %}
      {% set tag = "error" if property.unanswered else "failure" %}
      <{{ tag }} message="held in {{ property.held }} of {{ property.held + property.failed + property.unanswered }} episodes">{{ property.first_failure[1] }}
gauntlet show {{ property.first_failure[0] }}</{{ tag }}>
      {% endif %}
    </testcase>
    {% endfor %}
    {% for row in own_caveats %}
    {% set tag = "error" if report.strict else "skipped" %}
    <testcase classname="{{ variant.title }}" name="no caveat {{ row.kind }}">
      <{{ tag }} message="in {{ row.episodes }} of {{ variant.episodes }} episodes">{{ row.details|join("; ") }}
gauntlet show {{ row.episode_id }}</{{ tag }}>
    </testcase>
    {% endfor %}
  </testsuite>
{% endfor %}
</testsuites>
