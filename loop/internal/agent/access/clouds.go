package access

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/lazy"
)

// useBedrock adds what a CLI needs to call models at Amazon. Of the logins in ~/.aws
// it gets one profile's. A grant would give it all of them, and the checks too.
func (n *Needs) useBedrock(env variables) {
	region := cmp.Or(env["AWS_REGION"], env["AWS_DEFAULT_REGION"], "us-east-1")
	n.Hosts = append(n.Hosts, "bedrock-mantle."+region+".api.aws")
	for _, service := range []string{"bedrock-runtime", "bedrock", "sts", "oidc", "portal.sso"} {
		n.Hosts = append(n.Hosts, service+"."+region+".amazonaws.com")
	}
	n.Variables = append(n.Variables, "AWS_BEARER_TOKEN_BEDROCK")
	if env["AWS_BEARER_TOKEN_BEDROCK"] != "" || env.on("CLAUDE_CODE_SKIP_BEDROCK_AUTH") {
		return
	}
	n.Variables = append(n.Variables, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SHARED_CREDENTIALS_FILE")
	if env["AWS_ACCESS_KEY_ID"] == "" || env["AWS_PROFILE"] != "" {
		n.useProfile(env)
	}
}

// amazonLogin is the part of Amazon's files that one profile needs.
type amazonLogin struct{ files, sections []string }

var (
	iniHeading = lazy.Regexp(`^\x{feff}?\s*\[\s*(?:profile\s+)?([^\]]*?)\s*\]`)
	amazonLink = lazy.Regexp(`(?m)^\s*(source_profile|sso_session|sso_start_url|sso_region)\s*=\s*(\S+)`)
)

// useProfile follows the user's profile to those that it takes its role or its single sign-on from.
func (n *Needs) useProfile(env variables) {
	a := &n.amazon
	a.files = []string{cmp.Or(env["AWS_CONFIG_FILE"], inHome(".aws/config")), cmp.Or(env["AWS_SHARED_CREDENTIALS_FILE"], inHome(".aws/credentials"))}
	n.Settings = append(n.Settings, a.files...)
	var all []byte
	for _, file := range a.files {
		all = slices.Concat(all, readFile(file), []byte("\n"))
	}
	for wanted := []string{cmp.Or(env["AWS_PROFILE"], "default")}; len(wanted) > 0; wanted = wanted[1:] {
		if slices.Contains(a.sections, wanted[0]) {
			continue
		}
		a.sections = append(a.sections, wanted[0])
		for _, m := range amazonLink().FindAllStringSubmatch(string(amazonLogin{sections: wanted[:1]}.show(all)), -1) {
			switch key, value := m[1], m[2]; key {
			case "source_profile":
				wanted = append(wanted, value)
			case "sso_region":
				n.Hosts = append(n.Hosts, "oidc."+value+".amazonaws.com", "portal.sso."+value+".amazonaws.com")
			case "sso_session":
				wanted = append(wanted, "sso-session "+value)
				fallthrough
			default:
				n.Logins = append(n.Logins, inHome(fmt.Sprintf(".aws/sso/cache/%x.json", sha1.Sum([]byte(value)))))
			}
		}
	}
}

func (a amazonLogin) show(content []byte) (shown []byte) {
	wanted := false
	for line := range strings.Lines(string(content)) {
		if m := iniHeading().FindStringSubmatch(line); m != nil {
			wanted = slices.Contains(a.sections, m[1])
		}
		if wanted && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, ";") {
			shown = append(shown, line...)
		}
	}
	return shown
}

// useVertex adds what a CLI needs to call models in Google's cloud. Of gcloud's
// folder it gets the login that is meant for programs, and not those of gcloud itself.
func (n *Needs) useVertex(env variables) {
	n.Hosts = append(n.Hosts, "aiplatform.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com")
	for name, region := range env {
		if region != "" && matches([]string{"CLOUD_ML_REGION", "VERTEX_REGION_*", "*VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION"}, name) {
			n.Hosts = append(n.Hosts, region+"-aiplatform.googleapis.com", "aiplatform."+region+".rep.googleapis.com")
		}
	}
	n.Variables = append(n.Variables, "GOOGLE_APPLICATION_CREDENTIALS")
	if !env.on("CLAUDE_CODE_SKIP_VERTEX_AUTH") {
		standard := filepath.Join(cmp.Or(env["CLOUDSDK_CONFIG"], inHome(".config/gcloud")), "application_default_credentials.json")
		n.Settings = append(n.Settings, cmp.Or(env["GOOGLE_APPLICATION_CREDENTIALS"], standard))
	}
}
