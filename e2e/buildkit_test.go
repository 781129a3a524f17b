//go:build lab

package e2e

import (
	"testing"

	"sbx/internal/testkit"
)

// stagedDockerfile has what the classic builder lacks: stages that run at once, mounts of the context and of a cache, and a merged layer.
const stagedDockerfile = `FROM scratch AS base
COPY busybox /bin/
RUN ["/bin/busybox", "--install", "-s", "/bin"]

FROM base AS left
RUN --mount=type=cache,target=/cache --mount=target=/context cp /context/word /cache/ && cp /cache/word /left

FROM base AS right
RUN echo right >/right && touch /gone

FROM right
RUN rm /gone
COPY --link --from=left /left /
COPY . /src
`

const buildStaged = "docker build --progress plain -t built /root/context 2>&1"

func buildKitOnThePool(t *testing.T) {
	sh(t, "mkdir -p /root/context; cp /usr/bin/busybox /root/context; echo left >/root/context/word")
	put(t, "/root/context/Dockerfile", stagedDockerfile)
	contains(t, sh(t, buildStaged), `building with "default" instance using docker driver`)
	testkit.Equal(t, "the image in a sandbox", sh(t, "sbx run --image built -- sh -c 'cat /left /right; test ! -e /gone && ls /src'"),
		"left\nright\nDockerfile\nbusybox\nword")
}

// buildKitOnANewPool repeats steps that BuildKit had cached in a pool that is gone.
func buildKitOnANewPool(t *testing.T) {
	sh(t, "echo again >/root/context/word; "+buildStaged)
	testkit.Equal(t, "the image in a sandbox", sh(t, "sbx run --image built -- cat /left"), "again")
}
