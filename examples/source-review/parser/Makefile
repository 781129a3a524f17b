CFLAGS = -g -fsanitize=address

.PHONY: check
check: records
	test "$$(printf '\002ok' | ./records)" = ok
