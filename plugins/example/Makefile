SUFFIX := $(if $(filter Darwin,$(shell uname)),dylib,so)
CFLAGS ?= -O2 -std=c99 -Wall -Wextra

libexample.$(SUFFIX): example.c ../include/outweigh.h
	$(CC) $(CFLAGS) -I../include -shared -fPIC -fvisibility=hidden -o $@ example.c
