package secret_test

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"taskwarden/e2e/need"
	"taskwarden/loop/internal/sys/secret"
)

// The dummies are put together here, so that no scanner takes this file for a leak.
const (
	random = "a1B2c3D4" + "e5f6a7b8c9d0e1f2a3b4c5d6e7f8"
	// hexadecimal changes too seldom between digits and letters to look random.
	hexadecimal = "0123456789abcdef" + "fedcba9876543210"
	github      = "ghp_" + random
	pem         = "-----BEGIN " + "PRIVATE KEY-----\n" + random + random + "\n-----END PRIVATE KEY-----"
)

func TestOrdinaryVariablesPass(t *testing.T) {
	env := strings.Split(`TOKENIZERS_PARALLELISM=false|KEYBOARD_LAYOUT=de|SHOP_BUILD=49c2f1d07be35a6c8d90e1f2a3b4c5d6e7f80912|PWD=/src|OLDPWD=/src
GIT_AUTHOR_NAME=A Person|GOFLAGS=-mod=mod|MAX_TOKENS=4096|TOKEN_LIMIT=9|AUTH_ENABLED=true|OAUTH_ISSUER=https://id.invalid|CACHE_KEY=v2|PASS_RATE=90
PATH=/nix/store/9a1b2c3d4e5f6g7h8i9j0k1l2m3n4o5p-Go-1.26/bin:/bin|XDG_SESSION_TYPE=tty|RUN=5f0c1a52-8a3e-4b7e-9d11-3c2b7a6e4f90|GITHUB_TOKEN=
TEST_DATABASE_URL=postgres://shop:`+random+`@localhost:5432/shop|REDIS_URL=redis://:pw@[::1]:6379|DSN=host=127.0.0.1 password=pw|MYSQL=u:pw@tcp(127.0.0.1:3306)/db
BUILT=https://forge.invalid/a/commit/49c2f1d07be35a6c8d90e1f2a3b4c5d6e7f80912|RUN_AS_USER=1000:100|GITHUB_TOKEN_USER=x-access-token|NODE_URL=http://localhost:1/`+random+`
PGHOST=localhost|PGPASSWORD=pw|DB_HOST=127.0.0.1|DB_PASS=pw|REMOTE=ssh://git@forge.invalid/a.git|LS_COLORS=di=01;34:*.key=00|HISTORY_DAYS=3|NETRC=/dev/null`, "\n")
	env = strings.Split(strings.Join(env, "|"), "|")
	if kept, withheld := secret.Environment(env, nil); !slices.Equal(kept, env) {
		t.Errorf("withheld %q", withheld)
	}
}

func TestCredentialsAreWithheld(t *testing.T) {
	for _, entry := range []string{
		"GITHUB_TOKEN=x", "AWS_SECRET_ACCESS_KEY=x", "AWS_ACCESS_KEY_ID=x", "SMTP_PASSWORD=1234", "PGPASSWORD=x", "MYSQL_PWD=x", "STRIPE_KEY=x", "API_KEY_PROD=x",
		"npm_config__authToken=x", "SECRET_KEY_BASE=x", "COMPOSER_AUTH={}", "BUNDLE_GEMS__SHOP__INVALID=me:pw", "BW_SESSION=" + strings.ToLower(random),
		"SSH_AUTH_SOCK=/run/agent", "GIT_ASKPASS=/bin/ask", "GOOGLE_APPLICATION_CREDENTIALS=/k.json", "KUBECONFIG=/k",
		"A=" + github, "A=" + random, "A=" + pem, "A=eyJhbGciOiJIUzI1.eyJzdWIiOiIxMjM0." + random, "A=https://hooks.chat.invalid/services/T1/B2/" + random,
		"A=postgres://shop:pw@db.invalid/shop", "A=postgres://shop:pw@localhost.db.invalid/shop", "A=mongodb://u:pw@localhost:1,db.invalid:2/",
		"A=u:pw@tcp(db.invalid:3306)/shop", "A=Server=db.invalid;Uid=u;Pwd=pw", "A=jdbc:postgresql://db.invalid/shop?user=u&password=pw",
		"ETH_RPC_URL=https://node.invalid/v3/" + hexadecimal, "GITHUB_TOKEN_USER=" + hexadecimal, "OPENAIKEY=" + hexadecimal, "APIKEYS=" + hexadecimal, "NEXUS_LOGIN=me:pw",
		"SENTRY_DSN=https://" + strings.ToLower(random) + "@errors.invalid/1", "JAVA_OPTS=-Xmx1g -Dhttp.proxyPassword=pw",
	} {
		if kept, withheld := secret.Environment([]string{entry}, []string{"OTHER_*"}); kept != nil || len(withheld) != 1 {
			t.Errorf("%s was kept", entry)
		}
		if kept, _ := secret.Environment([]string{entry}, []string{entry[:1] + "*"}); len(kept) != 1 {
			t.Errorf("%s was withheld, though it may pass", entry)
		}
	}
}

func TestRegistriesAndProxiesLoseOnlyTheirLogin(t *testing.T) {
	kept, _ := secret.Environment([]string{
		"PIP_INDEX_URL=https://me:p@ss@packages.invalid/simple", "GOPROXY=https://a:b@one.invalid,https://c:d@two.invalid,direct", "https_proxy=http://me:pw@127.0.0.1:3128",
	}, nil)
	want := []string{"PIP_INDEX_URL=https://packages.invalid/simple", "GOPROXY=https://one.invalid,https://two.invalid,direct", "https_proxy=http://127.0.0.1:3128"}
	if diff := cmp.Diff(want, kept); diff != "" {
		t.Error(diff)
	}
}

func TestGitWorksWithoutItsWithheldSettings(t *testing.T) {
	git := exec.Command("git", "config", "--list")
	git.Dir = t.TempDir()
	git.Env, _ = secret.Environment([]string{
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_COUNT=3",
		"GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic bWU6cHc=",
		"GIT_CONFIG_KEY_1=url.https://me:pw@forge.invalid/.insteadOf", "GIT_CONFIG_VALUE_1=https://forge.invalid/",
		"GIT_CONFIG_KEY_2=core.abbrev", "GIT_CONFIG_VALUE_2=9",
	}, nil)
	if out, err := git.CombinedOutput(); err != nil || string(out) != "core.abbrev=9\n" {
		t.Errorf("git says %q, %v", out, err)
	}
}

func TestNamed(t *testing.T) {
	for want, names := range map[bool]string{
		true: `credentials.toml auth.json token id_ed25519 .env .env.local prod.env .netrc history .bash_history history.jsonl .git-credentials
			oauth_creds.json mcp-oauth-tokens.json login.json server.key /home/u/.pgpass NPM_TOKEN npmAuthToken APIKey`,
		false: `.env.example id_ed25519.pub config.toml env token.go auth.js tokenizer.json AUTHORS keyboard.json PWD cacert.pem /srv/secrets/README`,
	} {
		for name := range strings.FieldsSeq(names) {
			if secret.Named(name) != want {
				t.Errorf("Named(%q) is %v", name, !want)
			}
		}
	}
}

// In each file, «» marks what must go, and what follows a ¦ in there takes its place.
var settingsFiles = map[string]string{
	"npmrc": "\ufefffund=false\r\nalways-auth=true\r\n//token.invalid:8443/:_authToken=«hunter2»\r\n//b.invalid/:_authToken=«${NPM_TOKEN}»\r\n" +
		"cache=${HOME}/.npm\r\n; _password=«b2xk»\r\n@a:registry=https://«${CI_TOKEN}@»c.invalid/\r\n",
	"yarnrc":     `"//a.invalid/:_authToken" "«hunter2»"` + "\nregistry \"https://a.invalid\"\n",
	"ini":        "[global]\nindex-url = https://«me:pw@»a.invalid/simple\npassword = «two words»\nlocal = http://me:" + random + "@localhost:3141\n",
	"git":        "[http]\n\textraheader = «AUTHORIZATION: basic bWU6cHc=»\n[url \"https://«" + github + "@»forge.invalid/\"]\n\tinsteadOf = git@forge.invalid:\n[user]\n\tsigningKey = ~/.ssh/id.pub\n",
	"toml":       "[registry]\ntoken = \"«a\\\"b»\"\nx = { api_key = '«k»', n = 1 }\nsecret = \"\"\"«\nlong\n»\"\"\"\ncredential-provider = \"cargo:token\"\n",
	"yaml":       "servers:\n  - password: «a b¦\"\"»\n    url: x\nnpmAuthToken: \"«${NPM_TOKEN:-none}»\"\nprivate_key: «|\n  one\n\n  two¦\"\"»\nauth:\n  user: me\nBUNDLE_GEMS__INVALID: \"«me:pw»\"\n",
	"json":       `{"auths":{"a":{"auth":"«bWU6cHc=»"}},"args":["--token=","-H","Authorization: «Bearer abc»","«` + github + `»"],"apiKeys":["«a»", "«b»"],"password":«1234¦0»,"key":"ctrl+a","x":"«` + random + `»"}`,
	"xml":        "<server><id>a</id><password>«p&amp;w»</password></server>\n<add key=\"ClearTextPassword\" value=\"«pw»\" />\n<name>Private-Token</name> <value>«t»</value>\n",
	"properties": "org.gradle.jvmargs=-Xmx2g\nsigning.password=«p;w\\\n  more»\nsystemProp.https.proxyPassword=«pw»\n",
	"shell": "if true; then\n  export A=1 API_TOKEN=«abc» B=2\nfi\nSECRET=«x»; export SECRET\nf() { local api_key=\"$1\"; }\nexport DB_PASSWORD='«a b»'\n" +
		"alias x='curl -H \"X-Api-Key: «abc»\" a.invalid'\n# was «" + github + "»\nset -gx NPM_TOKEN «abc»\necho '«" + pem + "»'\n",
	"curlrc":    "user = \"«me:pw»\"\n--proxy-user «me:pw»\nuser-agent = \"a:b\"\n",
	"arguments": `["--api-key", "«abc»", "--no-auth", "--port", "1"]`,
	"netrc":     "machine a.invalid login me password «pw»\n",
}

// unmark returns a marked file as it is, and as it must become.
func unmark(marked string) (file, want string) {
	for i, part := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
		if i%2 == 0 {
			file, want = file+part, want+part
		} else {
			gone, blank, _ := strings.Cut(part, "¦")
			file, want = file+gone, want+blank
		}
	}
	return file, want
}

func TestScrub(t *testing.T) {
	for format, marked := range settingsFiles {
		file, want := unmark(marked)
		if diff := cmp.Diff(want, string(secret.Scrub([]byte(file)))); diff != "" {
			t.Errorf("%s: %s", format, diff)
		}
	}
}

func TestAScriptLosesItsCredentialsAndNoCode(t *testing.T) {
	file, want := unmark(`export RESTIC_PASSWORD=«pw» DB_PASSWORD="«two words»" API_TOKEN="a$1" CI_TOKEN=$(cat f)
curl -u «me:pw-12345678» https://«me:pw-12345678@»a.invalid https://$U:$P@a.invalid -H "Authorization: «Bearer ` + hexadecimal + `»"
SMTP_PASS=«pw» send all
api_key = "«` + hexadecimal + `»"
token = lexer.next()
NEXT_TOKEN = 7
auth = "basic"
login(password=given)
if line == "-----BEGIN ` + `PRIVATE KEY-----": pass
# «` + github + "»\n")
	if diff := cmp.Diff(want, string(secret.ScrubScript([]byte(file)))); diff != "" {
		t.Error(diff)
	}
}

func TestFileTellsLoginsFromALibrarysData(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		name, text string
		want       bool
	}{
		{".env", "", true}, {"id_rsa", "", true}, {"auth.json", `{"token": "` + random + `"}`, true}, {"tls.pem", pem, true},
		{"auth.json", `{"type": "object"}`, false}, {"go.env", "GOTOOLCHAIN=auto\n", false}, {"token.py", pem, false}, {".gitignore", "*.o\n", false},
	} {
		path := filepath.Join(dir, c.name)
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil || secret.File(path) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestScrubKeepsAReferenceToAVariableThatPasses(t *testing.T) {
	const file = "//a.invalid/:_authToken=${NPM_TOKEN}\n"
	if got := secret.Scrub([]byte(file), "NPM_TOKEN=x"); string(got) != file {
		t.Errorf("got %q", got)
	}
}

func TestScrubbedJSONIsStillJSON(t *testing.T) {
	pieces := []string{"token", "password", "=", ": ", `"`, "'", `\`, " ", "\n", "[", "]", "{", ",", "a", "12", "https://", "@", ":", github, "${NPM_TOKEN}", "<token>", "</"}
	rng := rand.New(rand.NewPCG(1, 2))
	text := func() (s string) {
		for range rng.IntN(6) {
			s += pieces[rng.IntN(len(pieces))]
		}
		return s
	}
	for i := range 1000 {
		value := map[string]any{text(): text(), text(): []any{text(), 12, text()}, text(): map[string]any{text(): 12}}
		file, _ := json.Marshal(value)
		if i%2 == 0 {
			file, _ = json.MarshalIndent(value, "", " ")
		}
		if got := secret.Scrub(file); !json.Valid(got) || strings.Contains(string(got), `"`+github) {
			t.Fatalf("%s\nbecame\n%s", file, got)
		}
	}
}

func TestValues(t *testing.T) {
	dir := t.TempDir()
	files := []string{filepath.Join(dir, "absent"), dir}
	for name, text := range map[string]string{
		"login": `{"oauth":{"accessToken":"access-1234","scopes":["user:inference"],"expiresAt":1798761600000}}`,
		".env":  "export STRIPE_KEY=stripe-1234 # live\nREGION=eu-west-1a\nDB_PASSWORD=postgres\nURL=\"mysql://u:file-1234@db.invalid\"\n",
		"token": "alone-1234\n",
	} {
		files = append(files, filepath.Join(dir, name))
		if err := os.WriteFile(files[len(files)-1], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	got := secret.Values([]string{
		"A=" + github, "SHORT_TOKEN=abc1", "SECRET_KEY=not-for-production", "SSH_AUTH_SOCK=/tmp/ssh-1/agent.2", "LANG=en_GB.UTF-8", "DB=postgres://u:p%40ss-1234@db.invalid/x", "K=" + pem,
	}, files...)
	want := []string{random + random, "access-1234", "alone-1234", "file-1234", github, "p%40ss-1234", "p@ss-1234", "stripe-1234"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMask(t *testing.T) {
	m := secret.NewMasker("abc-1", "abc-123", "", `p"w&1`)
	if got := m.Mask(`abc-123 abc-12 {"p\"w&1"} ?p%22w%261 abc-`); got != `<hidden> <hidden>2 {"<hidden>"} ?<hidden> abc-` {
		t.Errorf("got %s", got)
	}
	if got := (*secret.Masker)(nil).Mask("abc-1"); got != "abc-1" {
		t.Errorf("a nil Masker gave %s", got)
	}
}

func TestWriterMasksHoweverTheTextIsSplit(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, m := range []*secret.Masker{secret.NewMasker("abab", "ababc", "bca", "cc"), nil} {
		for range 2000 {
			var text, got strings.Builder
			w := secret.KnowingOnly(m).Writer(&got)
			for range 8 {
				piece := make([]byte, rng.IntN(5))
				for i := range piece {
					piece[i] = "aabbc"[rng.IntN(5)]
				}
				text.Write(piece)
				if n, err := w.Write(piece); n != len(piece) || err != nil {
					t.Fatal(n, err)
				}
			}
			if err := w.Close(); err != nil || got.String() != m.Mask(text.String()) {
				t.Fatalf("%s became %s, want %s (%v)", &text, &got, m.Mask(text.String()), err)
			}
		}
	}
}

func TestKnownFollowsALoginIntoAnyValue(t *testing.T) {
	const first, renewed = "first-a1B2c3D4e5", "renewed-f6G7h8I9"
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("login", `{"accessToken": "`+first+`"}`)
	write(".nvmrc", "lts/hydrogen\n")
	known := secret.NewKnown(func() (env, files []string) { return nil, []string{dir + "/login", dir + "/.nvmrc"} })
	type inner struct{ Words []string }
	type outer struct {
		Inner *inner
		Raw   []byte
		Event any
		Paths map[string][]string
	}
	build := func(key string) outer {
		return outer{&inner{[]string{"lts/hydrogen", "use " + key}}, []byte(key), inner{[]string{key}}, map[string][]string{"/" + key: nil, "said": {key}}}
	}
	given := build(first)
	if got := secret.Within(known, given); !reflect.DeepEqual(got, build(secret.Hidden)) || !reflect.DeepEqual(given, build(first)) {
		t.Errorf("got %+v from %+v", got, given)
	}
	write("login", `{"accessToken": "`+renewed+`", "more": 1}`)
	need.Eventually(t, "both logins to be masked", func() bool { return known.Mask(first+renewed) == secret.Hidden+secret.Hidden })
}
