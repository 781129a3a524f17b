package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"sbx/internal/testkit"
	"sbx/runs/record"
)

func TestAProgramGoesIntoAnImageWithTheLibrariesThatItNeeds(t *testing.T) {
	libraries, err := sharedLibraries(t.Context(), "/bin/sh")
	testkit.Must(t, err)
	testkit.Equal(t, "it needs the C library", strings.Contains(strings.Join(libraries, " "), "/libc.so"), true)

	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	testkit.Must(t, errors.Join(addProgram(archive, "/usr/bin/sh", "/bin/sh"), archive.Close()))
	header, err := tar.NewReader(&layer).Next()
	testkit.Must(t, err)
	testkit.Equal(t, "the entry", fmt.Sprintf("%s %o %d", header.Name, header.Mode, header.Size), fmt.Sprint("usr/bin/sh 755 ", len(testkit.Content(t, "/bin/sh"))))
}

func TestAHarnessThatIsAScriptIsRefusedWithTheRemedy(t *testing.T) {
	script := t.TempDir() + "/claude"
	testkit.Append(t, script, "#!/usr/bin/env node\n")
	_, err := programImage(t.Context(), "claude", script)
	testkit.Fails(t, err, "is not a native program", "--image")
}

func TestEachImageIsHeldOnce(t *testing.T) {
	got := bakedImages([]record.Spec{{Baked: []string{"b", "a"}}, {Baked: []string{""}}, {Baked: []string{"b"}}})
	testkit.Equal(t, "the images", strings.Join(got, " "), "a b")
}
