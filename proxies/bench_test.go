package proxies

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"sbx/internal/config"
	"sbx/internal/testkit"
	"sbx/lab/mockapi"
	"sbx/proxies/credential"
	"sbx/proxies/egress"
	"sbx/proxies/gate"
	"sbx/proxies/secret"
	"sbx/proxies/store"
)

// Each proxy is a process of its own, logs every request, and is measured against the same client and server.
// `make bench` installs the peers and sets this.
const litellmVariable = "SBX_BENCH_LITELLM"

// profileVariable, if set, is a folder for a CPU profile of each daemon.
const profileVariable = "SBX_BENCH_PROFILE"

// benchNetwork asks the real routing tables, then dials loopback, which the real proxy refuses.
type benchNetwork struct{ egress.HostNetwork }

func (n benchNetwork) Dial(ctx context.Context, address netip.AddrPort) (*net.TCPConn, error) {
	return n.HostNetwork.Dial(ctx, netip.AddrPortFrom(loopback, address.Port()))
}

// serveForBenchmark is a daemon under a temporary root, with no cap on the rate of requests.
func serveForBenchmark(ctx context.Context, name string) error {
	root := store.Root(os.Getenv("ROOT"))
	guests, local, err := activatedSockets()
	if err != nil {
		return err
	}
	if folder := os.Getenv(profileVariable); folder != "" {
		if err := pprof.StartCPUProfile(must(os.Create(filepath.Join(folder, name+".pprof")))); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	server := gate.Server{Root: root}
	switch name {
	case egressDaemon.name:
		server.Proxy, server.Limits = egress.New(benchNetwork{must(egress.NewHostNetwork())}), egress.Limits
	case credentialDaemon.name:
		debug.SetGCPercent(credentialGCPercent)
		block, _ := pem.Decode(must(os.ReadFile(root.Path("provider.pem"))))
		transport := mockapi.Divert(credential.NewTransport(), os.Getenv("PROVIDER"), must(x509.ParseCertificate(block.Bytes)))
		server.Proxy, server.Limits = credential.New(root, transport), credential.Limits
	case bareSplice:
		return spliceAll(ctx, guests, os.Getenv("SERVER"))
	default:
		return secret.Keep(ctx, root, local)
	}
	server.Limits.Rate, server.Limits.LogBytes = rate.Inf, 1<<40
	return server.Serve(ctx, guests, local)
}

// bareSplice is the floor for a tunnel: a relay that parses, checks and logs nothing.
const bareSplice = "bare-splice"

func spliceAll(ctx context.Context, clients net.Listener, server string) error {
	defer context.AfterFunc(ctx, func() { clients.Close() })()
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	for client, err := clients.Accept(); err == nil; client, err = clients.Accept() {
		go func() {
			upstream := must(net.Dial("tcp", server))
			go relay(upstream, client)
			relay(client, upstream)
		}()
	}
	return nil
}

// subject is a way to reach the server, and the processes that it costs.
type subject struct {
	name    string
	address string
	pids    []int
}

func spawn(b *testing.B, child *exec.Cmd) int {
	testkit.Must(b, child.Start())
	b.Cleanup(func() {
		_ = child.Process.Signal(syscall.SIGTERM)
		_ = child.Wait() // its status says only that it was stopped
	})
	return child.Process.Pid
}

// startOurs gives the rig, and each daemon's pid.
func startOurs(b *testing.B, cfg config.Config, provider *httptest.Server) (*rig, map[string]int) {
	r := &rig{t: b, root: newRoot(b), cfg: cfg, addresses: map[store.Proxy]string{}}
	writePolicy(b, r.root, cfg)
	testkit.Must(b, os.WriteFile(r.root.Path("provider.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw}), 0o644))
	pids := map[string]int{}
	for _, d := range daemons {
		guests := must(net.Listen("tcp", "127.0.0.1:0"))
		r.addresses[d.proxy()] = guests.Addr().String()
		child := childWith(d.name, guests, must(net.Listen("unix", r.root.Path(d.localSocket()))))
		child.Env = append(child.Env, "ROOT="+string(r.root), "PROVIDER="+provider.Listener.Addr().String(), profileVariable+"="+os.Getenv(profileVariable))
		pids[d.name] = spawn(b, child)
	}
	return r, pids
}

// startPeer writes a peer's config, in which and in its command ADDRESS, PORT and DIR are filled in.
func startPeer(b *testing.B, name, conf string, env []string, command ...string) subject {
	if _, err := exec.LookPath(command[0]); err != nil {
		b.Fatalf("%s is missing: run make bench", name)
	}
	probe := must(net.Listen("tcp", "127.0.0.1:0"))
	address := netip.MustParseAddrPort(probe.Addr().String())
	testkit.Must(b, probe.Close())
	dir := string(newRoot(b))
	testkit.Must(b, os.Chmod(dir, 0o777)) // squid changes its user
	fill := strings.NewReplacer("ADDRESS", address.String(), "PORT", fmt.Sprint(address.Port()), "DIR", dir).Replace
	testkit.Must(b, os.WriteFile(filepath.Join(dir, "conf.yaml"), []byte(fill(conf)), 0o644))
	child := exec.Command(command[0], strings.Split(fill(strings.Join(command[1:], "\n")), "\n")...)
	var output strings.Builder
	child.Dir, child.Env, child.Stderr = dir, append([]string{"HOME=" + dir, "PATH=/usr/bin:/bin"}, env...), &output
	child.WaitDelay = time.Second
	pid := spawn(b, child)
	for deadline := time.Now().Add(5 * hang); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address.String()); err == nil {
			conn.Close()
			return subject{name, address.String(), []int{pid}}
		}
	}
	b.Fatalf("%s did not start:\n%s", name, &output)
	return subject{}
}

// cpu is the time that a subject's processes have run, in user and kernel mode.
func (s subject) cpu() (total time.Duration) {
	for _, pid := range s.pids {
		var now unix.Timespec
		const processCPUClock = 2
		if err := unix.ClockGettime(int32(^pid<<3|processCPUClock), &now); err != nil {
			panic(err)
		}
		total += time.Duration(now.Nano())
	}
	return total
}

// measure runs a sub-benchmark, and adds the proxy's own CPU time, which a busy machine disturbs less.
func (s subject) measure(b *testing.B, run func(*testing.B)) {
	b.Run(s.name, func(b *testing.B) {
		before := s.cpu()
		run(b)
		b.ReportMetric(float64((s.cpu()-before).Microseconds())/float64(b.N), "proxy-cpu-µs/op")
	})
}

const squidConf = `http_port ADDRESS
acl target dst 127.0.0.1
http_access allow CONNECT target
http_access deny all
cache deny all
access_log stdio:DIR/access.log
cache_log /dev/null
pid_filename none
pinger_enable off
shutdown_lifetime 0 seconds
visible_hostname bench
dns_nameservers 127.0.0.1
`

// tunnelSubjects serves handle, and gives each way to open a tunnel to it.
func tunnelSubjects(b *testing.B, handle func(net.Conn)) ([]subject, func(subject) (net.Conn, error)) {
	server := listenTCP(b, handle)
	ours := netip.AddrPortFrom(netip.MustParseAddr(publicAddress), netip.MustParseAddrPort(server).Port()).String()
	r, pids := startOurs(b, scope(ours), mockapi.StartTLS(nil))
	g := r.run(Grant{Scope: "acme", Address: loopback})
	heads := map[string]string{"sbx": g.head("CONNECT", ours), "squid": "CONNECT " + server + " HTTP/1.1\r\nHost: " + server + "\r\n"}
	relayed := must(net.Listen("tcp", "127.0.0.1:0"))
	relay := childWith(bareSplice, relayed, must(net.Listen("unix", r.root.Path("unused"))))
	relay.Env = append(relay.Env, "SERVER="+server)
	subjects := []subject{
		{"direct", server, nil}, {bareSplice, relayed.Addr().String(), []int{spawn(b, relay)}}, {"sbx", r.addresses[store.Egress], []int{pids["egress"]}},
		startPeer(b, "squid", squidConf, nil, "squid", "-N", "-f", "DIR/conf.yaml"),
	}
	return subjects, func(s subject) (net.Conn, error) {
		conn, err := net.Dial("tcp", s.address)
		if err != nil || heads[s.name] == "" {
			return conn, err
		}
		reply := make([]byte, len(established))
		must(io.WriteString(conn, heads[s.name]+"\r\n"))
		must(io.ReadFull(conn, reply))
		if string(reply) != established {
			return nil, fmt.Errorf("%s answered %q", s.name, reply)
		}
		return conn, nil
	}
}

func BenchmarkTunnelThroughput(b *testing.B) {
	const chunk = 1 << 20
	subjects, open := tunnelSubjects(b, func(conn net.Conn) {
		data := make([]byte, chunk)
		for _, err := conn.Read(data); err == nil; _, err = conn.Write(data) {
			continue
		}
	})
	for _, s := range subjects {
		s.measure(b, func(b *testing.B) {
			conn, data := must(open(s)), make([]byte, chunk)
			defer conn.Close()
			must(conn.Write([]byte("go")))
			b.SetBytes(chunk)
			for b.Loop() {
				must(io.ReadFull(conn, data))
			}
		})
	}
}

// BenchmarkTunnelOpen has 16 clients each open a tunnel, have a byte echoed, and close it.
func BenchmarkTunnelOpen(b *testing.B) {
	const clients = 16
	subjects, open := tunnelSubjects(b, func(conn net.Conn) {
		var one [1]byte
		for _, err := conn.Read(one[:]); err == nil; _, err = conn.Read(one[:]) {
			_, _ = conn.Write(one[:])
		}
	})
	for _, s := range subjects {
		s.measure(b, func(b *testing.B) {
			var group errgroup.Group
			for client := range clients {
				group.Go(func() error {
					one := []byte("x")
					for i := client; i < b.N; i += clients {
						conn, err := open(s)
						if err != nil {
							return err
						}
						must(conn.Write(one))
						must(conn.Read(one))
						conn.Close()
					}
					return nil
				})
			}
			testkit.Must(b, group.Wait())
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tunnels/s")
		})
	}
}

const nginxConf = `daemon off; master_process off; pid DIR/pid; error_log DIR/error.log;
events {}
http {
  access_log DIR/access.log;
  client_body_temp_path DIR; proxy_temp_path DIR; fastcgi_temp_path DIR; uwsgi_temp_path DIR; scgi_temp_path DIR;
  keepalive_requests 10000000;
  upstream provider { server %s; keepalive 16; keepalive_requests 10000000; }
  server {
    listen ADDRESS; client_max_body_size 32m; client_body_buffer_size 256k;
    location / {
      proxy_pass https://provider; proxy_http_version 1.1; proxy_request_buffering off; proxy_buffering off;
      proxy_set_header Connection ""; proxy_set_header X-Api-Key injected;
    }
  }
}
`

const litellmConf = `model_list:
  - model_name: ` + model + `
    litellm_params: {model: anthropic/` + model + `, api_base: "%s", api_key: injected}
general_settings: {master_key: "%s"}
`

func startModelRig(b *testing.B, provider http.HandlerFunc) (*rig, *httptest.Server, subject) {
	server := mockapi.StartTLS(provider)
	b.Cleanup(func() { server.CloseClientConnections() })
	r, pids := startOurs(b, config.Config{Credentials: []config.Credential{{Name: "key", Kind: config.APIKey}}}, server)
	r.setSecret("key", mockapi.APIKey)
	return r, server, subject{"sbx", r.addresses[store.Credential], []int{pids["credential"], pids["keeper"]}}
}

// conversation is a body of about that size, with the escapes that source code has.
func conversation(size int) []byte {
	const line = `\tif (len > sizeof buf) return fail(\"too long\");\n`
	lines := min(size, 16<<10) / len(line)
	turn := `{"role":"user","content":[{"type":"text","text":"` + strings.Repeat(line, lines) + `"}]}`
	return []byte(`{"model":"` + model + `","max_tokens":10,"messages":[` + strings.Repeat(turn+",", max(size/len(turn), 1)-1) + turn + `]}`)
}

// BenchmarkModelCall makes one call after another. What a proxy adds is its median less that of direct.
func BenchmarkModelCall(b *testing.B) {
	r, server, ours := startModelRig(b, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		mockapi.Model(w, r)
	})
	key, provider := r.run(Grant{Credential: "key", Address: loopback, Models: []string{model}}).token, server.Listener.Addr().String()
	subjects := []subject{
		{"direct", provider, nil}, ours,
		startPeer(b, "nginx", fmt.Sprintf(nginxConf, provider), nil, "nginx", "-e", "DIR/error.log", "-c", "DIR/conf.yaml"),
		startPeer(b, "litellm", fmt.Sprintf(litellmConf, server.URL, "sk-"+key),
			[]string{"LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True", "SSL_CERT_FILE=" + r.root.Path("provider.pem")},
			os.Getenv(litellmVariable), "--config", "DIR/conf.yaml", "--host", "127.0.0.1", "--port", "PORT"),
	}
	for _, size := range []struct {
		name  string
		bytes int
	}{{"1KB", 1e3}, {"1MB", 1e6}, {"30MB", 30e6}} {
		body := conversation(size.bytes)
		b.Run(size.name, func(b *testing.B) {
			for _, s := range subjects {
				url := "http://" + s.address
				if s.name == "direct" {
					url = server.URL
				}
				header := http.Header{"X-Api-Key": {key}, "Content-Type": {"application/json"}, "Anthropic-Version": {"2023-06-01"}}
				if s.name == "litellm" {
					header.Set("X-Api-Key", "sk-"+key)
				}
				call := func(b *testing.B) time.Duration {
					start, request := time.Now(), must(http.NewRequest(http.MethodPost, url+"/v1/messages", bytes.NewReader(body)))
					request.Header = header
					response := must(server.Client().Do(request))
					defer response.Body.Close()
					answer{status: response.StatusCode, body: string(must(io.ReadAll(response.Body)))}.want(b, 200, mockapi.Greeting)
					return time.Since(start)
				}
				call(b) // connections are made, and lazy imports done
				s.measure(b, func(b *testing.B) {
					var times []time.Duration
					for b.Loop() {
						times = append(times, call(b))
					}
					slices.Sort(times)
					b.ReportMetric(float64(times[len(times)/2].Microseconds()), "median-µs")
				})
			}
		})
	}
}

// BenchmarkOpenStreams gives the peak memory of the credential proxy as it comes to hold 1,000 streams, each from a 100 KB call.
func BenchmarkOpenStreams(b *testing.B) {
	const runs, streamsEach = 4, 250
	r, _, ours := startModelRig(b, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		for range 20 {
			fmt.Fprint(w, "event: ping\ndata: {\"type\": \"ping\"}\n\n")
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	})
	body := string(conversation(100e3))
	for b.Loop() {
		var guests []guest
		for range runs {
			g := r.run(Grant{Credential: "key"})
			guests = append(guests, g)
			for range streamsEach {
				answer{status: g.post("/v1/messages", body).response().StatusCode}.want(b, 200, "")
			}
		}
		for _, g := range guests {
			g.release()
		}
	}
	_, peak, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", ours.pids[0])))), "VmHWM:")
	b.ReportMetric(must(strconv.ParseFloat(strings.Fields(peak)[0], 64))*1024/1e6, "peak-MB")
}
