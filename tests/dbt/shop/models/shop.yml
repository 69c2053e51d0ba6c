models:
  - name: days
    time_spine: {standard_granularity_column: date_day}
    columns: [{name: date_day, granularity: day}]

semantic_models:
  - name: orders
    model: ref('orders')
    defaults: {agg_time_dimension: ordered_at}
    entities:
      - {name: order, type: primary, expr: order_id}
      - {name: customer, type: foreign, expr: customer_id}
    dimensions:
      - {name: ordered_at, type: time, type_params: {time_granularity: day}}
      - {name: shipped_on, type: time, expr: cast(shipped_at as date), type_params: {time_granularity: day}}
      - {name: country, type: categorical}
      - {name: status, type: categorical, expr: lower(status)}
      - {name: contact_email, type: categorical}
    measures:
      - {name: amount, agg: sum}
      - {name: cost, agg: sum, expr: amount * 0.6}
      - {name: order_count, agg: sum, expr: "1"}
      - {name: coupons, agg: count, expr: coupon}
      - {name: gifts, agg: sum_boolean, expr: is_gift}
      - {name: buyer_count, agg: count_distinct, expr: customer_id}
      - {name: mean_amount, agg: average, expr: amount}
      - {name: median_amount, agg: median, expr: amount}
      - {name: shipped_count, agg: sum, expr: "1", agg_time_dimension: shipped_on}
  - name: customers
    model: ref('customers')
    entities: [{name: customer, type: primary, expr: id}]
    dimensions: [{name: tier, type: categorical}]
  - name: visits
    model: ref('visits')
    primary_entity: visit
    defaults: {agg_time_dimension: visited_on}
    dimensions:
      - {name: visited_on, type: time, type_params: {time_granularity: day}}
      - {name: page, type: categorical}
    measures: [{name: visit_count, agg: sum, expr: visits}]

metrics:
  - {name: revenue, label: Gross revenue, type: simple, type_params: {measure: amount}}
  - {name: costs, label: Costs, type: simple, type_params: {measure: cost}}
  - {name: orders, label: Orders, type: simple, type_params: {measure: order_count}}
  - {name: coupon_orders, label: Orders with a coupon, type: simple, type_params: {measure: coupons}}
  - {name: gift_orders, label: Gifts, type: simple, type_params: {measure: gifts}}
  - {name: buyers, label: Buyers, type: simple, type_params: {measure: buyer_count}}
  - {name: mean_order, label: Mean order, type: simple, type_params: {measure: mean_amount}}
  - {name: shipments, label: Shipments, type: simple, type_params: {measure: shipped_count}}
  - {name: visits, label: Visits, type: simple, type_params: {measure: visit_count}}
  - name: paid_us_revenue
    label: Paid in the US
    type: simple
    filter: "{{ Dimension('order__status') }} = 'paid' or {{ Dimension('order__status') }} = 'shipped'"
    type_params:
      measure: {name: amount, filter: "{{ Dimension('order__country') }} = 'US'"}
  - name: gold_buyers
    label: Gold buyers
    type: simple
    filter: "{{ Dimension('customer__tier') }} = 'gold' and {{ Entity('customer') }} > 10"
    type_params: {measure: buyer_count}
  - name: spring_orders
    label: Spring orders
    type: simple
    filter:
      - "{{ TimeDimension('order__ordered_at', 'month') }} >= '2026-03-15'"
      - "{{ TimeDimension('metric_time', 'day') }} <= '2026-04-10'"
    type_params: {measure: order_count}
  - {name: order_value, label: Order value, type: ratio, type_params: {numerator: revenue, denominator: orders}}
  - {name: conversion, label: Conversion, type: ratio, type_params: {numerator: buyers, denominator: visits}}
  - name: us_refund_rate
    label: US refund rate
    type: ratio
    filter: "{{ Dimension('order__country') }} = 'US'"
    type_params:
      numerator: {name: orders, alias: refunds, filter: "{{ Dimension('order__status') }} = 'refunded'"}
      denominator: orders
  - name: margin
    label: Margin
    type: derived
    type_params:
      expr: 100.0 * (sales - costs) / nullif(sales, 0)
      metrics: [{name: revenue, alias: sales}, {name: costs}]
  - name: german_premium
    label: German premium
    type: derived
    type_params:
      expr: german - order_value
      metrics:
        - {name: order_value, alias: german, filter: "{{ Dimension('order__country') }} = 'DE'"}
        - {name: order_value}

  # Daybreak cannot import these.
  - {name: median_order, label: Median order, type: simple, type_params: {measure: median_amount}}
  - {name: revenue_to_date, label: Revenue to date, type: cumulative, type_params: {measure: amount}}
  - {name: skew, label: Skew, type: ratio, type_params: {numerator: mean_order, denominator: median_order}}
  - name: revenue_growth
    label: Revenue growth
    type: derived
    type_params:
      expr: revenue - last_week
      metrics: [{name: revenue}, {name: revenue, alias: last_week, offset_window: 1 week}]
  - name: log_revenue
    label: Log revenue
    type: derived
    type_params: {expr: ln(revenue), metrics: [{name: revenue}]}
  - name: big_spenders
    label: Big spenders
    type: simple
    filter: "{{ Metric('revenue', group_by=['customer']) }} > 500"
    type_params: {measure: buyer_count}
