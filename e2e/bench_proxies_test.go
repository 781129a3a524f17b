//go:build lab

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"sbx/lab"
)

const (
	peerAddress = "10.99.0.1"
	squidConf   = `http_port ` + peerAddress + `:3128
acl target dstdomain ` + lab.InternetName + `
http_access allow CONNECT target
http_access deny all
cache deny all
pinger_enable off
shutdown_lifetime 0 seconds
`
	nginxConf = `events {}
http {
  upstream provider { server ` + lab.ModelName + `:443; keepalive 16; }
  server {
    listen ` + peerAddress + `:8080; client_max_body_size 32m; client_body_buffer_size 256k;
    location / {
      proxy_pass https://provider; proxy_http_version 1.1; proxy_request_buffering off; proxy_buffering off;
      proxy_set_header Connection ""; proxy_set_header X-Api-Key injected;
    }
  }
}
`
)

// benchProxies calls the installed units from a run's own address, through its port filter and the gate.
// The client stands in the companion's namespace, since a microVM's network would be the limit.
// The peers are on a link of their own, with no bridge and no filter.
func benchProxies(b *testing.B) {
	withImage(b)
	const bulk = 512 << 20
	machine.Handle(lab.InternetName, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Connection", "close"); r.URL.Path == "/bulk" {
			w.Header().Set("Content-Length", fmt.Sprint(bulk))
			for chunk, left := make([]byte, 1<<20), bulk; left > 0; left -= len(chunk) {
				_, _ = w.Write(chunk)
			}
		}
	}))
	machine.Handle(lab.ModelName, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		machine.Model.ServeHTTP(w, r)
	}))
	run := idleRun(b, "--scope internet --credential anthropic")
	put(b, "/etc/squid/squid.conf", squidConf)
	put(b, "/etc/nginx/nginx.conf", nginxConf)
	inside := "nsenter --net=" + sh(b, "docker inspect -f '{{.NetworkSettings.SandboxKey}}' sbx-"+run.ID+".net") + " "
	b.Cleanup(func() { sh(b, "systemctl stop squid nginx; ip link delete peers") })
	sh(b, inside+`tc qdisc delete dev eth0 ingress || true # Kata's, which hands each frame to the VM
		`+inside+"ip link add peers type veth peer name peers netns 1")
	sh(b, fmt.Sprintf(`ip address add %s/30 dev peers; ip link set peers up; %sip address add 10.99.0.2/30 dev peers; %[2]sip link set peers up
		%s -o Dpkg::Options::=--force-confold squid nginx; systemctl start squid nginx`, peerAddress, inside, aptInstall))
	env := func(name string) string { return sh(b, "sed -n 's/^"+name+"=//p' "+run.Record+"/stdout") }
	curl := inside + "curl --fail --fail-early --no-progress-meter "

	tunnel := func(name, path string) {
		through := func(proxy string) string {
			return fmt.Sprintf("%s --proxytunnel --proxy %s --parallel --parallel-immediate --parallel-max 16 'http://%s/%s' >/dev/null", curl, proxy, lab.InternetName, path)
		}
		compare(b, name, 5, through(env("HTTP_PROXY")), through(peerAddress+":3128"))
	}
	tunnel("squid-512MiB", "bulk")
	tunnel("squid-500-tunnels", "[1-500]")

	for _, c := range []struct{ bytes, calls int }{{1e3, 100}, {1e6, 10}} {
		put(b, "/root/body", `{"model":"m","max_tokens":1,"messages":[{"role":"user","content":"`+strings.Repeat(`if (a < b) f(\"c\");\n`, c.bytes/22)+`"}]}`)
		call := func(base string) string {
			return curl + "--json @/root/body -H Expect: -H 'x-api-key: " + env("SBX_TOKEN") + "'" + strings.Repeat(" "+base+"/v1/messages", c.calls) + " >/dev/null"
		}
		compare(b, fmt.Sprintf("nginx-%d-calls-of-%dKB", c.calls, c.bytes/1e3), 5, call(env("ANTHROPIC_BASE_URL")), call("http://"+peerAddress+":8080"))
	}
}
