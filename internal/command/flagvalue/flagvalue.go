// Package flagvalue holds the flag types that refuse a bad value while the command line is parsed.
package flagvalue

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

type value struct {
	// placeholder stands for the value in the help.
	placeholder string
	text        string
	parse       func(string) error
}

func (v *value) Type() string   { return v.placeholder }
func (v *value) String() string { return v.text }

func (v *value) Set(text string) error {
	err := v.parse(text)
	if err == nil {
		v.text = text
	}
	return err
}

// Choice takes one of the allowed words. Its default is what into holds.
func Choice(into *string, allowed ...string) pflag.Value {
	return &value{placeholder: "string", text: *into, parse: func(text string) error {
		if !slices.Contains(allowed, text) {
			return errors.New(suggest.OneOf(text, allowed))
		}
		*into = text
		return nil
	}}
}

// Size takes bytes as Kubernetes writes them. Its default is what into holds.
func Size(into *int64) pflag.Value {
	preset := resource.NewQuantity(*into, resource.BinarySI).String()
	return &value{placeholder: "size", text: preset, parse: func(text string) error {
		quantity, err := resource.ParseQuantity(text)
		// To Kubernetes 500m is half a byte.
		if err != nil || quantity.Sign() < 0 || strings.HasSuffix(text, "m") {
			return errors.New("give a size such as 500Mi or 2Gi, or 0 for no limit")
		}
		*into = quantity.Value()
		return nil
	}}
}

// Count takes a number no less than least. Its default is what into holds.
func Count(into *int, least int) pflag.Value {
	return &value{placeholder: "int", text: strconv.Itoa(*into), parse: func(text string) error {
		count, err := strconv.Atoi(text)
		if err != nil || count < least {
			return fmt.Errorf("give a whole number, %d or more", least)
		}
		*into = count
		return nil
	}}
}

// KubeVersion takes what plan.ParseKubeVersion does.
func KubeVersion(minor *int, gitVersion *string) pflag.Value {
	return &value{placeholder: "version", parse: func(text string) (err error) {
		*minor, *gitVersion, err = plan.ParseKubeVersion(text)
		return err
	}}
}

// HelmMajors takes 3, 4 or both.
func HelmMajors(into *[]int) pflag.Value {
	return &value{placeholder: "major", parse: func(text string) error {
		var majors []int
		for word := range strings.SplitSeq(text, ",") {
			major, err := strconv.Atoi(strings.TrimPrefix(strings.TrimSpace(word), "v"))
			if err != nil || major != 3 && major != 4 {
				return errors.New("use 3, 4 or 3,4")
			}
			majors = append(majors, major)
		}
		slices.Sort(majors)
		*into = slices.Compact(majors)
		return nil
	}}
}

// PortRange takes a range such as 30000-32767.
func PortRange(into *string) pflag.Value {
	return &value{placeholder: "range", parse: func(text string) error {
		ports, err := utilnet.ParsePortRange(text)
		if err != nil || ports.Size == 0 {
			return errors.New("give a range of ports such as 30000-32767")
		}
		*into = ports.String()
		return nil
	}}
}

// ServiceRanges takes a range of addresses, or one of each IP family.
func ServiceRanges(into *[]string) pflag.Value {
	return &value{placeholder: "A[,B]", parse: func(text string) error {
		var ranges []netip.Prefix
		for word := range strings.SplitSeq(text, ",") {
			prefix, err := netip.ParsePrefix(strings.TrimSpace(word))
			hostBits := prefix.Addr().BitLen() - prefix.Bits()
			isKin := func(other netip.Prefix) bool { return other.Addr().Is4() == prefix.Addr().Is4() }
			if err != nil {
				return errors.New("give a range such as 10.96.0.0/12, or two such as 10.96.0.0/12,fd00:10:96::/112")
			} else if slices.ContainsFunc(ranges, isKin) {
				return errors.New("give at most one range of each IP family")
			} else if hostBits < 3 || hostBits > 64 || prefix.Bits() < 8 {
				return errors.New("give a range from /8 to /29, or for IPv6 from /64 to /125")
			}
			ranges = append(ranges, prefix.Masked())
		}
		*into = nil
		for _, prefix := range ranges {
			*into = append(*into, prefix.String())
		}
		return nil
	}}
}

// NamedURLs takes NAME=URL, any number of times.
func NamedURLs(into *map[string]string) pflag.Value {
	return &value{placeholder: "NAME=URL", parse: func(text string) error {
		name, rest, _ := strings.Cut(text, "=")
		address, err := url.Parse(rest)
		if name == "" || err != nil || address.Hostname() == "" ||
			address.Scheme != "http" && address.Scheme != "https" {
			return errors.New("give a name and a URL, such as widgets.example.com=https://localhost:9443")
		} else if *into == nil {
			*into = map[string]string{}
		}
		(*into)[name] = rest
		return nil
	}}
}

// Wait takes Helm 3's boolean or Helm 4's strategy.
func Wait(into, legacy *bool) pflag.Value {
	return &value{placeholder: "bool", text: "false", parse: func(text string) error {
		wait, err := strconv.ParseBool(text)
		if err != nil && !slices.Contains([]string{"watcher", "legacy", "hookOnly"}, text) {
			return errors.New("use true, false, or with Helm 4 watcher, legacy or hookOnly")
		}
		*into, *legacy = wait || err != nil && text != "hookOnly", text == "legacy"
		return nil
	}}
}

// Shard takes I/N, where I counts from 1.
func Shard(index, count *int) pflag.Value {
	return &value{placeholder: "I/N", parse: func(text string) error {
		before, after, _ := strings.Cut(text, "/")
		i, indexErr := strconv.ParseInt(before, 10, 32)
		n, countErr := strconv.ParseInt(after, 10, 32)
		if indexErr != nil || countErr != nil || i < 1 || i > n {
			return errors.New("give I/N with I from 1 to N, such as 2/4")
		}
		*index, *count = int(i), int(n)
		return nil
	}}
}
