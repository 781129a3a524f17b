//go:build linux

package lab

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"sbx/internal/config"
)

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestARelayGoesToItsOwnHostWhateverTheRequestSays(t *testing.T) {
	var got string
	relay := Relay("model.test", roundTrip(func(r *http.Request) (*http.Response, error) {
		got = r.Host + " " + r.URL.String()
		return httptest.NewRecorder().Result(), nil
	}))
	relay.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "http://other.test:81/a%2Fb?c", nil))
	if got != "model.test https://model.test/a%2Fb?c" {
		t.Errorf("it went to %s", got)
	}
}

func TestNestingNeedsTheCPUFlagAndTheModulesConsent(t *testing.T) {
	for offer, want := range map[[2]string]bool{{"flags\t: fpu svm", "1\n"}: true, {"flags\t: vmx", "Y\n"}: true, {"flags\t: vmx", "N\n"}: false, {"flags\t: fpu svm_lock", "1\n"}: false} {
		if got := offersNesting(func(path string) ([]byte, error) {
			if path == "/proc/cpuinfo" {
				return []byte(offer[0]), nil
			}
			return []byte(offer[1]), nil
		}); got != want {
			t.Errorf("%q: got %v", offer, got)
		}
	}
}

func TestScalingKeepsThePolicyAndDropsTheHostsDisk(t *testing.T) {
	cfg := scaled(config.Config{Docker: config.Docker{Version: "28"}, Storage: config.Storage{Device: "/dev/sdb"}, Scopes: []config.Scope{{Name: "a"}}}, 500*config.MiB+1)
	if len(cfg.Scopes) != 1 || cfg.Docker != (config.Docker{}) || cfg.Storage != (config.Storage{Size: 8 * 3024 * config.MiB, ContainerDisk: 3024 * config.MiB}) {
		t.Errorf("got %+v", cfg)
	}
}
