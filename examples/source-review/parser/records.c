/* Prints records of one length byte and that many bytes of text.
   It has a bug on purpose, for the example job to find. */
#include <stdio.h>

int main(void) {
	char text[64];
	int length;
	while ((length = getchar()) != EOF) {
		text[fread(text, 1, length, stdin)] = '\0';
		puts(text);
	}
	return 0;
}
