# make comet-jar   downloads Comet's release into TOOLS
# make test-comet  runs the packaged jars inside it, in Spark 4.1; ARGS go to pytest

TESTS += test-comet

COMET_VERSION = 1.2.0
COMET_ARTIFACT = comet-spark-spark4.1_2.13
COMET_JAR = $(abspath $(TOOLS))/$(COMET_ARTIFACT)-$(COMET_VERSION).jar

.PHONY: comet-jar release-jars test-comet

comet-jar: $(COMET_JAR)

$(COMET_JAR):
	@$(NEED) java
	$(MAVEN) --non-recursive org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
	    -Dartifact=org.apache.datafusion:$(COMET_ARTIFACT):$(COMET_VERSION) -DoutputDirectory=$(@D)

test-comet performance: export PENNON_COMET_JAR = $(COMET_JAR)
test-comet performance: export PENNON_BENCH_SPARK = $(PYSPARK_4)
performance: release-jars pyspark-4 comet-jar

# The benchmark measures build/release.
release-jars: $(VENV)/.tests
	@$(NEED) build java
	$(call configure,release,$(WITH_PYTHON))
	$(call compile,release) --target pennon_jni
	$(MAVEN) -Dpennon.build=$(abspath build/release) package

test-comet: jars pyspark-4 comet-jar $(VENV)/.bench
	PENNON_BUILD=build/dev PYTHONPATH=$(PYSPARK_4) $(VENV_PYTHON) -m pytest -q tests/comet $(ARGS)
