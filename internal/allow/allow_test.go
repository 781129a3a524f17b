package allow

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var canonical = map[string]string{
	"a.test:443":                  "a.test:443",
	"A.TEST.:0443":                "a.test:443",
	"*.Acme.example:8080":         "*.acme.example:8080",
	"bücher.example:443":          "xn--bcher-kva.example:443",
	"_svc.intranet:1":             "_svc.intranet:1",
	"10.0.3.7:22":                 "10.0.3.7:22",
	"10.0.3.7/32:22":              "10.0.3.7:22",
	"[::ffff:10.0.3.7]:22":        "10.0.3.7:22",
	"10.0.0.0/8:65535":            "10.0.0.0/8:65535",
	"[2001:DB8:0::1]:443":         "[2001:db8::1]:443",
	"[2001:db8::/48]:443":         "[2001:db8::/48]:443",
	"*.s3.amazonaws.com:443":      "*.s3.amazonaws.com:443",
	"storage.googleapis.com:443":  "storage.googleapis.com:443",
	"notanthropic.com:443":        "notanthropic.com:443",
	"bedrock.example.amazon.io:1": "bedrock.example.amazon.io:1",
}

var refused = map[string][]string{
	"model API": {
		"api.anthropic.com:443", "API.Anthropic.com.:80", "ａpi。anthropic。com:443", "*.anthropic.com:443", "claude.ai:443", "platform.claude.com:443",
		"bedrock-runtime.us-east-1.amazonaws.com:443", "bedrock-runtime-fips.us-gov-west-1.amazonaws.com:443", "bedrock-mantle.us-east-1.api.aws:443",
		"vpce-1.bedrock-runtime.eu-west-1.vpce.amazonaws.com:443", "aws-external-anthropic.us-west-2.api.aws:443",
		"*.amazonaws.com:443", "*.us-east-1.amazonaws.com:443", "*.api.aws:443", "*.googleapis.com:443", "*.eu.rep.googleapis.com:443", "*.azure.com:443",
		"aiplatform.googleapis.com:443", "us-east5-aiplatform.googleapis.com:443", "aiplatform.eu.rep.googleapis.com:443", "160.79.104.10:443",
	},
	"metadata": {
		"169.254.169.254:80", "[::ffff:169.254.169.254]:80", "169.0.0.0/8:80", "metadata.google.internal:80", "*.google.internal:80",
		"[fd00:ec2::254]:80", "100.100.100.200:80", "168.63.129.16:80",
	},
	"loopback":          {"127.0.0.1:80", "127.9.0.0/16:80", "[::1]:80", "0.0.0.0:80", "[::]:80", "localhost:80", "a.localhost:80"},
	"link-local":        {"169.254.1.1:80", "[fe80::1]:80"},
	"everything":        {"*", "*:443", "0.0.0.0/0:443", "128.0.0.0/1:443", "[::/0]:443", "[2000::/3]:443", "*.org:443"},
	"IPv6 wrapper":      {"[64:ff9b::a00:1]:80", "[2002:a00:1::]:80", "[2001::1]:80"},
	"one remote host":   {"224.0.0.1:80", "255.255.255.255:80", "[ff02::1]:80"},
	"one host and one":  {"", "a.test", "::1:80"},
	"port must be":      {"a.test:0", "a.test:65536", "a.test:4294967739", "a.test:+443", "a.test:https", "a.test:", "a.test:80-90"},
	"brackets":          {"[a.test]:443", "[10.0.0.1]:443"},
	"only letters":      {"evil.test\x00.ok.test:443", "a b.test:443", "user@a.test:443", "a%2etest:443"},
	"each part":         {":443", "a..test:443", "a.test..:443", strings.Repeat("a", 64) + ".test:443"},
	"too long":          {strings.Repeat("a.", 127) + "a:443"},
	"four decimal":      {"127.1:80", "2130706433:80", "0x7f000001:80", "010.0.0.1:80"},
	"zone":              {"[2001:db8::1%eth0]:80"},
	"it is a URL":       {"https://a.test"},
	"not a range":       {"a.test:443/path", "10.0.0.0/33:80", "10.0.0.0/24", "[::ffff:10.0.0.0/120]:80"},
	"write 10.0.3.0/24": {"10.0.3.9/24:80"},
	"wildcard":          {"a.*.test:443", "*a.test:443", "a.test:*", "*.10.0.0.1:80"},
}

func TestParseGivesTheCanonicalForm(t *testing.T) {
	for text, want := range canonical {
		if entry, err := Parse(text); err != nil || entry.String() != want {
			t.Errorf("%q: got %v, %v, want %s", text, entry, err, want)
		}
	}
}

func TestParseNamesTheCause(t *testing.T) {
	for cause, texts := range refused {
		for _, text := range texts {
			if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%q: got %v, want %q", text, err, cause)
			}
		}
	}
}

func TestAllows(t *testing.T) {
	list, err := ParseList([]string{"a.test:443", "*.w.test:443", "bücher.example:443", "10.0.3.0/24:80", "[2001:db8::/48]:80"})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		"a.test:443": true, "A.TEST.:443": true, "a.test:80": false, "x.a.test:443": false, "xa.test:443": false,
		"x.w.test:443": true, "y.x.w.test:443": true, "w.test:443": false, "xw.test:443": false, "w.test.evil.test:443": false,
		"BÜCHER.example:443": true, "xn--bcher-kva.example:443": true,
		"10.0.3.255:80": true, "[::ffff:10.0.3.1]:80": true, "10.0.4.0:80": false, "10.0.3.1:443": false,
		"[2001:db8::9]:80": true, "[2001:db8:1::9]:80": false,
	} {
		target, err := ParseTarget(text)
		if err != nil || list.Allows(target) != want || (List{}).Allows(target) {
			t.Errorf("%s: got %t, %v", text, !want, err)
		}
	}
}

// Entries and targets come from a small space, so that they often meet.
var (
	someName = rapid.StringMatching(`([ab]\.){1,3}test`)
	someAddr = rapid.Custom(func(t *rapid.T) netip.Addr {
		return netip.AddrFrom4([4]byte{10, 0, 0, rapid.ByteMax(15).Draw(t, "byte")})
	})
	somePort  = rapid.Uint16Range(1, 2)
	someEntry = rapid.Custom(func(t *rapid.T) Entry {
		entry := Entry{port: somePort.Draw(t, "port")}
		if rapid.Bool().Draw(t, "named") {
			entry.name, entry.wildcard = someName.Draw(t, "name"), rapid.Bool().Draw(t, "wildcard")
		} else {
			entry.prefix = netip.PrefixFrom(someAddr.Draw(t, "addr"), rapid.IntRange(28, 32).Draw(t, "bits")).Masked()
		}
		return entry
	})
)

func coversPlainly(wide, e Entry) bool {
	switch {
	case wide.port != e.port:
		return false
	case e.name == "":
		return wide.prefix.Contains(e.prefix.Addr()) && wide.prefix.Bits() <= e.prefix.Bits()
	}
	return wide == e || wide.wildcard && strings.HasSuffix(e.name, "."+wide.name)
}

func TestCoversAgreesWithAScanOfTheList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e, want := someEntry.Draw(t, "sought"), false
		var texts []string
		for _, entry := range rapid.SliceOf(someEntry).Draw(t, "list") {
			texts, want = append(texts, entry.String()), want || coversPlainly(entry, e)
		}
		if list, err := ParseList(texts); err != nil || list.Covers(e) != want {
			t.Fatalf("%v covers %v: want %t (%v)", texts, e, want, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for text := range canonical {
		f.Add(text)
	}
	for _, texts := range refused {
		f.Add(texts[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		target, targetErr := ParseTarget(text)
		if again, err := ParseTarget(target.String()); targetErr == nil && (err != nil || again != target) {
			t.Fatalf("target %v reads back as %v, %v", target, again, err)
		}
		entry, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(entry.String()); err != nil || again != entry {
			t.Fatalf("entry %v reads back as %v, %v", entry, again, err)
		}
		if list, _ := ParseList([]string{text}); targetErr == nil && !list.Allows(target) {
			t.Fatalf("%q does not allow itself", text)
		}
	})
}

func BenchmarkAllows(b *testing.B) {
	for _, size := range []int{10, 100_000} {
		texts := make([]string, size)
		for i := range texts {
			texts[i] = fmt.Sprintf("*.site%d.test:443", i)
		}
		list, err := ParseList(texts)
		if err != nil {
			b.Fatal(err)
		}
		b.Run(fmt.Sprint(size, "-entries"), func(b *testing.B) {
			for b.Loop() {
				list.Allows(Target{Name: "www.elsewhere.test", Port: 443})
			}
		})
	}
}

func TestAnEntryGivesItsPortOnlyToAnAddressInItsRange(t *testing.T) {
	address := netip.MustParseAddr("10.0.3.9")
	for text, want := range map[string]netip.AddrPort{"10.0.3.0/24:80": netip.AddrPortFrom(address, 80), "10.0.4.0/24:80": {}, "a.test:80": {}} {
		entry, err := Parse(text)
		if got := entry.At(address); err != nil || got != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}
