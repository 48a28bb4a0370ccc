package shellword

import "testing"

func TestJoin(t *testing.T) {
	if got := Join("helm", "oci://a/b:1", ">=1.0 <2", "it's", ""); got != `helm oci://a/b:1 '>=1.0 <2' 'it'\''s' ''` {
		t.Errorf("got %s", got)
	}
}
