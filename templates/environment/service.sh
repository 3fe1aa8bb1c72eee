{# One step (install, start or wait) of one service. #}
{% set mysqld = "mysqld --no-defaults --datadir=/env/mysql --innodb-buffer-pool-size=32M --loose-innodb-redo-log-capacity=8M --skip-innodb-use-native-aio --skip-log-bin --performance-schema=OFF --loose-mysqlx=OFF --secure-file-priv=" %}
listening() { grep -h ' 0A ' /proc/net/tcp /proc/net/tcp6 2>/dev/null | wc -l; }

{% if step == "install" %}
{% if kind == "postgresql" %}
initdb --pgdata /env/postgresql --username postgres --auth trust --encoding UTF8 --locale C --no-sync --wal-segsize 1
{% elif kind == "mysql" %}
echo 'CREATE DATABASE test;' >/tmp/first.sql
{{ mysqld }} --initialize-insecure --init-file=/tmp/first.sql
{% endif %}

{% elif step == "start" %}
exec >{{ state }}.log 2>&1
listening >{{ state }}.count && mv {{ state }}.count {{ state }}.before
{% if kind == "postgresql" %}
chmod 700 /env/postgresql
postgres -D /env/postgresql -h 127.0.0.1 -k /tmp -F -c shared_buffers=32MB -c dynamic_shared_memory_type=mmap
{% elif kind == "redis" %}
redis-server --bind 127.0.0.1 --dir /tmp --save '' --appendonly no
{% elif kind == "mysql" %}
{{ mysqld }} --bind-address=127.0.0.1 --socket=/tmp/mysql.sock
{% else %}
bash -c {{ command }}
{% endif %}
{# A command that puts itself in the background exits with 0. #}
[[ $? == 0 ]] || touch {{ state }}.failed

{% else %}
{% if kind == "postgresql" %}
ready() { pg_isready --quiet; }
{% elif kind == "redis" %}
ready() { (: </dev/tcp/127.0.0.1/6379) 2>/dev/null; }
{% elif kind == "mysql" %}
ready() { grep -q 'ready for connections' {{ state }}.log 2>/dev/null; }
{% else %}
ready() { [[ -e {{ state }}.before ]] && (($(listening) > $(<{{ state }}.before) || SECONDS >= {{ listen_seconds }})); }
{% endif %}
until ready; do
  [[ -e {{ state }}.failed ]] && exit 1
  sleep 0.02
done
{% endif %}
