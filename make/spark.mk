# make jars        builds the Spark connector's jars in build/dev/python/pennon/jars
# make test-spark  runs them in Spark 4.1 and 3.5, and with executors in JVMs of their own;
#                  ARGS go to pytest

TESTS += test-spark
NEEDS += java
LINTS += lint-java
FORMATS += format-java

PYSPARK_4 = $(abspath $(TOOLS))/pyspark-4.1.4
PYSPARK_3 = $(abspath $(TOOLS))/pyspark-3.5.10
# A JVM that lives for seconds is done sooner without the optimising compiler. Maven does not lock
# its local repository, so its runs take turns.
MAVEN = MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC $$MAVEN_OPTS" \
        flock spark/pom.xml \
        mvn --batch-mode --quiet --file spark/pom.xml -Dpennon.build=$(abspath build/dev)

.PHONY: jars jni pyspark-4 pyspark-3 test-spark lint-java format-java

jars: jni
	$(MAVEN) package

# Configures again only if the JDK is new, since that remakes the package under any running test.
jni: dev
	@$(NEED) java
	! grep -q PENNON_JNI_INCLUDE-NOTFOUND build/dev/CMakeCache.txt || $(call configure,dev)
	$(call compile,dev) --target pennon_jni

SPARK_TESTS = PENNON_BUILD=build/dev $(VENV_PYTHON) -m pytest -q tests/spark $(ARGS)

test-spark: jars pyspark-4 pyspark-3
	PYTHONPATH=$(PYSPARK_4) $(SPARK_TESTS)
	PYTHONPATH=$(PYSPARK_3) $(SPARK_TESTS)
	PYTHONPATH=$(PYSPARK_4) PENNON_SPARK_MASTER='local-cluster[2,1,1024]' $(SPARK_TESTS) -m on_executors

# The linter of C needs to know how the JNI library is compiled.
lint-c: jni

lint-java:
	@$(NEED) java
	$(MAVEN) fmt:check

format-java:
	@$(NEED) java
	$(MAVEN) fmt:format

pyspark-4: $(PYSPARK_4)/.installed
pyspark-3: $(PYSPARK_3)/.installed

$(abspath $(TOOLS))/pyspark-%/.installed: | $(VENV)/.tests
	rm -rf $(@D)
	$(VENV_PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile \
	    --target $(@D) pyspark==$*
	@touch $@
