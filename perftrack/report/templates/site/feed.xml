<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ id }}</id>
  <title>Open regressions in {{ site.project }}</title>
  <updated>{{ updated }}</updated>
  <author><name>perftrack</name></author>
  <link rel="self" href="feed.xml"/>
  <link rel="alternate" href="index.html"/>
  {% for entry in entries %}
  <entry>
    <id>{{ entry.id }}</id>
    <title>{{ entry.title }}</title>
    <updated>{{ entry.commit.date }}</updated>
    <author><name>{{ entry.commit.author }}</name></author>
    <link rel="alternate" href="{{ entry.url }}"/>
    <content type="text">{{ entry.commit.hash }} {{ entry.commit.subject }}
{% for track, change in entry.moves %}
{{ wording.titled(track.name, track.metric) }} on {{ track.testbed }}: {{ history.level_change(change) }} ({{ history.change_size(change) }})
{% endfor %}
</content>
  </entry>
  {% endfor %}
</feed>
