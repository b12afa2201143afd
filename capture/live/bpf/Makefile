# Needs clang, llvm and libbpf's headers. The objects are committed, so that users need none of them.
OUTPUT_DIRECTORY = .
OBJECTS = probe.bpf.o enforcer.bpf.o run.bpf.o

all: $(addprefix $(OUTPUT_DIRECTORY)/,$(OBJECTS))

$(OUTPUT_DIRECTORY)/%.bpf.o: %.bpf.c common.h senders.h
	clang -target bpfel -O2 -g -Wall -Werror -fdebug-compilation-dir=. \
		-I/usr/include/$(shell gcc -print-multiarch) -c $< -o $@
	llvm-strip -g $@

# Verify that the committed objects are identical to what Debian 12's clang builds from the source.
.PHONY: all check
check:
	directory=$$(mktemp -d) && $(MAKE) OUTPUT_DIRECTORY=$$directory && \
		for object in $(OBJECTS); do cmp $$directory/$$object $$object || exit; done && rm -r $$directory
